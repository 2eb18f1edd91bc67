import numpy as np
import pytest
from numpy.testing import assert_array_equal

from compiled import RANKS, THREADS, assert_close, compile_objective, random_point
from hamsi._native import core
from hamsi.solvers import Als
from reference import Factorization, random_ratings


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("rank", RANKS)
def test_the_best_items_match_a_full_sort(rank, threads):
    rng = np.random.default_rng(rank)
    # Small integers make every score exact, and make many ties.
    item_factors, user_factors = (
        rng.integers(-3, 4, (n, rank)).astype(np.float32) for n in (333, 215)
    )
    offsets = rng.integers(-3, 4, 333).astype(np.float32)
    on_offer = np.flatnonzero(rng.random(333) < 0.9).astype(np.int32)
    seen = rng.random((215, 333)) < rng.random((215, 1)) ** 0.3
    ends = seen.sum(1).cumsum()
    lists = ends - seen.sum(1), ends, seen.nonzero()[1].astype(np.int32)
    catalog = core.Catalog(item_factors, offsets, on_offer)
    items, scores, counts = catalog.find_best(user_factors, lists, 12, core.Team(threads, threads))
    assert counts.min() < 12
    for user, all_scores in enumerate(user_factors @ item_factors.T + offsets):
        allowed = on_offer[~seen[user, on_offer]]
        expected = np.sort(all_scores[allowed])[::-1][:12]
        found = items[user, : counts[user]]
        assert_array_equal(scores[user, : counts[user]], expected)
        assert_array_equal(all_scores[found], expected)
        assert len(set(found) & set(allowed)) == len(expected)


@pytest.mark.parametrize("length", [1, 10, 80, 200])
@pytest.mark.parametrize("size", [300, 1024, 2500])  # The first threshold comes from 1,024 items.
def test_no_best_item_is_lost_to_the_first_threshold(size, length):
    rng = np.random.default_rng(size)
    item_factors, user_factors = (
        rng.integers(-99, 100, (n, 3)).astype(np.float32) for n in (size, 110)
    )
    user_factors[0] = 0
    offsets = rng.integers(0, 3, size).astype(np.float32)
    all_scores = user_factors @ item_factors.T + offsets
    # Each has seen its five best, which would raise the threshold too far if they counted.
    order = np.argsort(-all_scores, axis=1).astype(np.int32)
    starts = 5 * np.arange(110)
    catalog = core.Catalog(item_factors, offsets, np.arange(size, dtype=np.int32))
    seen = starts, starts + 5, order[:, :5].ravel()
    items, scores, _ = catalog.find_best(user_factors, seen, length, core.Team(2, 2))
    assert_array_equal(scores, np.take_along_axis(all_scores, order[:, 5 : 5 + length], 1))
    assert_array_equal(scores, np.take_along_axis(all_scores, items, 1))


def test_directions_survive_lengths_that_a_float_cannot_square():
    rows = np.array([[3e-30, -4e-30], [3e30, 4e30], [0, 0]], np.float32)
    assert_close(core.directions_of(rows), np.array([[0.6, -0.8], [0.6, 0.8], [0, 0]]))


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("rank", RANKS)
@pytest.mark.parametrize(("weighted", "biases"), [(False, True), (True, True), (False, False)])
def test_an_exact_als_epoch_leaves_the_items_without_gradient(rank, threads, weighted, biases):
    ratings = random_ratings(rank, weighted=weighted)
    objective = compile_objective(ratings, rank, threads, biases=biases)
    reference = Factorization(ratings, rank, biases=biases)
    start = random_point(objective)
    run = Als(steps=2 * rank + 2).start(objective, start)
    epoch = run.advance()
    value, gradient = reference.value_and_gradient(run.x)
    factors, bias_slopes = reference.unpack(gradient)
    items = slice(reference.item.min(), None)
    scale = np.abs(reference.value_and_gradient(start)[1]).max()
    assert max(np.abs(factors[items]).max(), np.abs(bias_slopes[items]).max()) < 1e-4 * scale
    assert_close(epoch.objective, value)
