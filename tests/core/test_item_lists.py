import numpy as np
import pytest
from numpy.testing import assert_array_equal

from compiled import THREADS
from hamsi._native import core

TEAM = core.Team(1, 1)


def lists_of(mask):
    ends = mask.sum(1).cumsum()
    return ends - mask.sum(1), ends, mask.nonzero()[1].astype(np.int32)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("longest", [6, 150])  # Short lists are scanned, and long ones tabulated.
@pytest.mark.parametrize("queries", [0, 3, 20_000])
@pytest.mark.parametrize("order", [np.asarray, np.sort])
def test_the_first_position_of_each_pair_is_found(order, queries, longest, threads):
    rng = np.random.default_rng(queries)
    # The lists overlap, repeat items, and hold codes outside 0 to 59.
    entries = rng.integers(-2, 63, 1000, np.int32)
    starts = rng.integers(0, 1000 - longest, 200)
    ends = starts + rng.integers(0, longest, 200)
    rows = order(2 * rng.integers(4, 95, queries, np.int32))  # Odd rows have no query.
    items = rng.integers(-2, 63, queries, np.int32)
    found = core.find_in_lists(
        (starts, ends, entries), rows, items, 60, core.Team(threads, threads)
    )
    places = np.arange(1000)
    matches = (starts[rows, None] <= places) & (places < ends[rows, None])
    matches &= (entries == items[:, None]) & (entries >= 0) & (entries < 60)
    assert_array_equal(found, np.where(matches.any(1), matches.argmax(1), -1))


@pytest.mark.parametrize("row", [-1, 2])
@pytest.mark.parametrize("queries", [1, 100])
def test_a_row_without_a_list_is_refused(queries, row):
    rows = np.array([0] * (queries - 1) + [row], np.int32)
    with pytest.raises(ValueError, match="out of range"):
        core.find_in_lists(lists_of(np.ones((2, 50), bool)), rows, rows, 50, TEAM)


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("length", [1, 12, 200])
@pytest.mark.parametrize("columns", [1, 15, 333, 1024, 1025, 2500])
def test_the_best_of_a_tile_match_a_stable_sort(columns, length, threads):
    rng = np.random.default_rng(columns)
    values = [*range(-20, 20), np.nan, np.inf, -np.inf]
    tile = rng.choice(values, (110, columns)).astype(np.float32)
    offered = rng.permutation(columns)[: columns - columns // 5].astype(np.int32)
    length = min(length, len(offered))
    seen = rng.random((110, columns + 70)) < rng.random((110, 1))  # Some are past the last column.
    items, scores, counts = core.find_best(
        tile, offered, lists_of(seen), length, core.Team(threads, threads)
    )
    allowed = np.isin(np.arange(columns), offered) & ~seen[:, :columns] & (tile > -np.inf)
    order = np.argsort(np.where(allowed, -tile, np.inf), axis=1, kind="stable")[:, :length]
    listed = np.take_along_axis(allowed, order, 1)
    assert_array_equal(counts, listed.sum(1))
    assert_array_equal(items, np.where(listed, order, 0))
    assert_array_equal(scores, np.where(listed, np.take_along_axis(tile, order, 1), 0))


@pytest.mark.parametrize("code", [-1, 3])
def test_an_offered_item_without_a_column_is_refused(code):
    tile, offered = np.ones((2, 3), np.float32), np.array([0, code], np.int32)
    with pytest.raises(ValueError, match="out of range"):
        core.find_best(tile, offered, lists_of(tile == 0), 1, TEAM)
