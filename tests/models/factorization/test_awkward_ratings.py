"""Ratings that a careless solver or ranking would change."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hamsi import MatrixFactorization, Ratings

SOLVERS = ["hamsi", "lbfgs", "sgd", "als"]


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_stored_zero_is_fitted(solver):
    users, items = np.divmod(np.arange(400), 20)
    matrix = sparse.csr_array((5.0 * (items > 0), (users, items)))
    fitted = MatrixFactorization(2, solver=solver, penalty=0.1).fit(matrix)
    assert fitted.predict(0, 0)[0] < 1


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_repeated_pair_is_two_observations(solver):
    twice = Ratings([1, 1, 2, 2] * 20, [1, 1, 1, 1] * 20, [1, 2, 4, 5] * 20)
    fitted = MatrixFactorization(1, solver=solver, penalty=0.01).fit(twice)
    assert_allclose(fitted.predict([1, 2], [1, 1], clip=False), [1.5, 4.5], atol=0.15)


def test_predictions_above_the_top_rating_are_ranked_before_clipping(train):
    capped = Ratings(train.users, train.items, np.minimum(train.values, 3))
    fitted = MatrixFactorization(8, penalty=0.1).fit(capped)
    lists = fitted.recommend(n=5, popularity=0)
    unclipped = fitted.predict(lists.users, lists.items, clip=False).reshape(-1, 5)
    assert (lists.predictions == 3).mean() > 0.9
    assert (np.diff(unclipped) < 1e-5).all()
