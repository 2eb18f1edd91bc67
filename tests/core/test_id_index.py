import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hamsi._native import core

any_id = st.integers(-(2**63), 2**63 - 1) | st.integers(-5, 30)


@given(st.lists(any_id), st.lists(any_id), st.integers(1, 4))
def test_codes_match_a_dictionary(ids, others, parts):
    team = core.Team(parts, 1)
    distinct = core.distinct_ids(np.array(ids, np.int64), team)
    assert distinct.tolist() == sorted(set(ids))
    codes = {key: code for code, key in enumerate(distinct.tolist())}
    found = core.IdIndex(distinct).find(np.array(ids + others, np.int64), team)
    assert found.tolist() == [codes.get(key, len(codes)) for key in ids + others]


@pytest.mark.parametrize("first", [-(2**63), -3, 0, 10**9, 2**62, 2**63 - 10])
def test_neighbouring_ids_are_found_anywhere_in_the_range(first):
    ids = np.int64(first) + np.random.default_rng(0).integers(40, size=500)  # The last wraps round.
    ids[0] = first
    assert_array_equal(core.distinct_ids(ids, core.Team(2, 1)), np.unique(ids))


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize(
    ("dtype", "spacing"), [(np.int32, 1), (np.int32, 9973), (np.int64, 10**14)]
)
def test_long_strided_columns_match_numpy(threads, dtype, spacing):
    table = np.random.default_rng(0).integers(-4000, 4000, (50_000, 2)).astype(dtype) * spacing
    column, team = table[::-1, 1], core.Team(threads, threads)
    ids, codes = np.unique(column, return_inverse=True)
    assert_array_equal(core.distinct_ids(column, team), ids)
    assert_array_equal(core.IdIndex(ids.astype(np.int64)).find(column, team), codes)


@pytest.mark.parametrize("parts", [1, 2, 5])
@pytest.mark.parametrize(
    ("rows", "users", "items"), [(0, 0, 0), (40, 3, 4), (50_000, 1, 900), (50_000, 30_000, 3)]
)
def test_the_first_row_of_each_pair_matches_numpy(parts, rows, users, items):
    pairs = (np.random.default_rng(0).random((2, rows)) ** 2 * [[users], [items]]).astype(np.int32)
    _, firsts, places = np.unique(pairs, axis=1, return_index=True, return_inverse=True)
    found = core.first_rows(pairs[0], users, pairs[1], items, core.Team(parts, 2))
    assert_array_equal(found, firsts[places.ravel()])
