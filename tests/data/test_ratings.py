import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hamsi import Ratings


def rows_of(ratings):
    columns = ratings.users, ratings.items, ratings.values
    return list(zip(*(column.tolist() for column in columns), strict=True))


@given(st.lists(st.integers()) | st.lists(st.text()))
def test_any_ids_are_kept_exactly(ids):
    ratings = Ratings(ids, ids[::-1], range(len(ids)))
    assert rows_of(ratings) == list(zip(ids, ids[::-1], range(len(ids)), strict=True))
    assert ratings.user_ids.tolist() == sorted(set(ids))
    assert rows_of(pickle.loads(pickle.dumps(ratings))) == rows_of(ratings)


@pytest.mark.parametrize(
    "ids",
    [
        np.array(["007", "7", "İpek", "ipek"]),
        np.array(["007", "7", "Çağrı", ""], np.dtypes.StringDType()),
        np.array([10**15, -3, 0, 10**15]),
        np.array([2**64 - 1, 2**63, 0, 1], np.uint64),
        np.array([4, 3, 2, 1], np.uint8),
        np.array([4, 3, 2, 1], ">i4"),
        np.array([4.0, -3.0, 2.0**40, 1.0]),
        pd.Series(["b", "a", "b", "c"], dtype="category"),
        pd.Series([4, 3, 2, 1], dtype="Int64"),
        pl.Series(["b", "a", "b", "c"]),
    ],
)
def test_columns_of_every_type_keep_their_ids(ids):
    assert Ratings(ids, [1, 2, 3, 4], np.ones(4)).users.tolist() == list(ids)


def test_text_ids_can_be_pinned():
    ratings = Ratings([10, "new", 9], np.array([10, 9, 9]), [1, 2, 3], ids="text")
    assert rows_of(ratings) == [("10", "10", 1), ("new", "9", 2), ("9", "9", 3)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [1, np.nan, 3]}, "row 1: the rating nan"),
        ({"values": [1, 2, -np.inf]}, "row 2: the rating -inf"),
        ({"values": [1, 2, 1e39]}, "row 2: the rating 1e\\+39"),
        ({"values": [1, None, 3]}, "row 1: the rating None"),
        ({"values": [1, "good", 3]}, "row 1: the rating 'good' is not a number"),
        ({"values": np.ma.array([1, 2, 3], mask=[0, 0, 1])}, "row 2: the rating is masked"),
        ({"weights": [1, np.nan, 1]}, "row 1: the weight nan"),
        ({"weights": [1, 1, -1]}, "row 2: the weight -1.0 is negative"),
        ({"timestamps": [1, np.nan, 3]}, "row 1: the timestamp nan"),
        ({"users": [1, "b", 3]}, 'row 1: .* mix integers and text.*ids="text"'),
        ({"users": ["a", None, "c"]}, "row 1: the user id None"),
        ({"items": np.array([1, np.nan, 3])}, "row 1: the item id nan"),
        ({"items": np.array([1, 2, 2.5])}, "row 2: the item id 2.5"),
        ({"items": np.array([1, 2, 2**24], np.float32)}, "row 2: .* too large to be exact"),
        ({"items": [1, 2]}, "3 users, 2 items"),
        ({"users": np.ones((3, 1), int)}, "one column"),
    ],
)
def test_bad_input_is_an_error_that_names_it(change, message):
    with pytest.raises(ValueError, match=message):
        Ratings(**{"users": [1, 2, 3], "items": [1, 2, 3], "values": [1, 2, 3]} | change)


def test_ratings_do_not_change_with_the_callers_arrays():
    ids, values = np.arange(3, dtype=np.int32), np.ones(3, np.float32)
    ratings = Ratings(ids, ids, values)
    ids[:], values[:] = 9, 9
    assert rows_of(ratings) == [(0, 0, 1), (1, 1, 1), (2, 2, 1)]


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "lil", "dok", "bsr"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_every_sparse_format_gives_its_entries(layout, index_type):
    at = np.array([0, 2, 2], index_type), np.array([1, 0, 3], index_type)
    matrix = sparse.coo_array(([5.0, 1.0, 2.0], at)).asformat(layout)
    assert sorted(rows_of(Ratings.from_sparse(matrix))) == [(0, 1, 5), (2, 0, 1), (2, 3, 2)]


@pytest.mark.parametrize("kind", [sparse.coo_matrix, sparse.csr_array])
def test_a_stored_zero_is_a_rating(kind):
    matrix = kind(([0.0, 4.0], ([0, 1], [1, 0])))
    assert sorted(rows_of(Ratings.from_sparse(matrix))) == [(0, 1, 0), (1, 0, 4)]


def test_repeats_in_a_sparse_matrix_are_not_summed():
    matrix = sparse.coo_array(([1.0, 4.0], ([0, 0], [1, 1])))
    assert rows_of(Ratings.from_sparse(matrix)) == [(0, 1, 1), (0, 1, 4)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frame_columns_are_found_by_name_position_or_choice(frame):
    expected = [("ann", 7, 4.5)]
    named = frame({"Rating": [4.5], "movieId": [7], "user_id": ["ann"], "timestamp": [99]})
    assert rows_of(Ratings.from_frame(named)) == expected
    assert Ratings.from_frame(named).timestamps.tolist() == [99]
    assert rows_of(Ratings.from_frame(frame({"a": ["ann"], "b": [7], "c": [4.5]}))) == expected
    odd = frame({"x": [4.5], "w": [2], "y": [7], "z": ["ann"]})
    chosen = Ratings.from_frame(odd, user="z", item="y", value="x", weight="w")
    assert (rows_of(chosen), chosen.weights.tolist()) == (expected, [2])


def test_duplicates_last_keeps_the_latest():
    columns = [1, 1, 2, 1], [5, 5, 5, 5], [1, 2, 3, 4]
    assert len(Ratings(*columns)) == 4
    assert rows_of(Ratings(*columns, duplicates="last")) == [(2, 5, 3), (1, 5, 4)]
    timed = Ratings(*columns, timestamps=[9, 9, 0, 1], duplicates="last")
    assert rows_of(timed) == [(1, 5, 2), (2, 5, 3)]


def test_timestamps_in_text_keep_their_order():
    for times in (
        ["964982703", "1964982703", "64982703"],
        ["2001-02-03", "2011-01-01", "1999-12-31"],
    ):
        assert Ratings(
            [1, 2, 3], [1, 2, 3], [1, 2, 3], timestamps=times
        ).timestamps.argsort().tolist() == [2, 0, 1]
