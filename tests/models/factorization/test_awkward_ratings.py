"""Ratings and ids that a careless reader or model would change."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from hamsi import MatrixFactorization, Ratings

SOLVERS = ["hamsi", "lbfgs", "sgd", "als"]


@pytest.fixture(scope="module")
def model(train):
    return MatrixFactorization(4, max_epochs=2).fit(train)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_stored_zero_is_fitted_and_seen(solver):
    users, items = np.divmod(np.arange(400), 20)
    matrix = sparse.csr_array((5.0 * (items > 0), (users, items)))
    fitted = MatrixFactorization(2, solver=solver, penalty=0.1).fit(matrix)
    assert fitted.predict(0, 0)[0] < 1
    assert len(fitted.recommend()) == 0


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_repeated_pair_is_two_observations(solver):
    twice = Ratings([1, 1, 2, 2] * 20, [1, 1, 1, 1] * 20, [1, 2, 4, 5] * 20)
    fitted = MatrixFactorization(1, solver=solver, penalty=0.01).fit(twice)
    assert_allclose(fitted.predict([1, 2], [1, 1], clip=False), [1.5, 4.5], atol=0.15)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.similar_items("1"),
        lambda model: model.recommend(1, candidates=["1"]),
        lambda model: model.score([("1", "1")], [3]),
        lambda model: model.fold_in(Ratings(["1"], ["1"], [3])),
        lambda model: model.set_params(warm_start=True).fit([("1", "1"), ("2", "1")], [3, 4]),
        lambda model: model.fit([(1, 1), (2, 1)], [3, 4], validation=([("1", "1")], [3])),
    ],
    ids=["similar", "candidates", "score", "fold_in", "warm_start", "validation"],
)
def test_every_method_refuses_ids_of_the_other_type(model, ask):
    with pytest.raises(TypeError, match=r"integer \w+ ids.*text ones"):
        ask(pickle.loads(pickle.dumps(model)))


@pytest.mark.parametrize("ids", [["007", "7", "İı"], [-(2**63), 10**15, 2**63 - 1]], ids=str)
def test_odd_ids_come_back_exactly_in_a_small_model(ids):
    fitted = MatrixFactorization(2).fit(Ratings(ids, ids, [1, 3, 5]))
    assert fitted.user_ids_.tolist() == ids
    assert sorted(fitted.recommend(ids[1]).items.tolist()) == [ids[0], ids[2]]
    assert sorted(fitted.similar_items(ids[1], n=99).items.tolist()) == [ids[0], ids[2]]
    assert len(pickle.dumps(fitted)) < 20_000


def test_evaluation_counts_unknown_items(model, held_out):
    items = np.where(np.arange(len(held_out)) < 7, -1, held_out.items)
    scores = model.evaluate(Ratings(held_out.users, items, held_out.values)).test
    assert scores.with_unknown_item == 7


def test_predictions_above_the_top_rating_are_ranked_before_clipping(train):
    capped = Ratings(train.users, train.items, np.minimum(train.values, 3))
    fitted = MatrixFactorization(8, penalty=0.1).fit(capped)
    lists = fitted.recommend(n=5, popularity=0)
    unclipped = fitted.predict(lists.users, lists.items, clip=False).reshape(-1, 5)
    assert (lists.predictions == 3).mean() > 0.9
    assert (np.diff(unclipped) < 1e-5).all()


def test_lists_for_everyone_hold_no_matrix_of_scores():
    ids = np.arange(5000)
    fitted = MatrixFactorization(2, max_epochs=1).fit(Ratings(ids, ids, ids % 5))
    tracemalloc.start()
    lists, similar = fitted.recommend(n=3), fitted.similar_items(n=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(lists.users, similar.sources)
    assert peak < len(ids) ** 2 / 4
