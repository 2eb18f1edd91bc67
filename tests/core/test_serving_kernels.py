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
    traits, tastes = (rng.integers(-3, 4, (n, rank)).astype(np.float32) for n in (333, 215))
    offsets = rng.integers(-3, 4, 333).astype(np.float32)
    on_offer = np.flatnonzero(rng.random(333) < 0.9).astype(np.int32)
    seen = rng.random((215, 333)) < rng.random((215, 1)) ** 0.3
    ends = seen.sum(1).cumsum()
    lists = ends - seen.sum(1), ends, seen.nonzero()[1].astype(np.int32)
    catalog = core.Catalog(traits, offsets, on_offer)
    items, scores, counts = catalog.find_best(tastes, lists, 12, core.Team(threads, threads))
    assert counts.min() < 12
    for user, all_scores in enumerate(tastes @ traits.T + offsets):
        allowed = on_offer[~seen[user, on_offer]]
        expected = np.sort(all_scores[allowed])[::-1][:12]
        found = items[user, : counts[user]]
        assert_array_equal(scores[user, : counts[user]], expected)
        assert_array_equal(all_scores[found], expected)
        assert len(set(found) & set(allowed)) == len(expected)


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
