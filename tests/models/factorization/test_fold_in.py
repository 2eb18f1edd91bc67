import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from hamsi import MatrixFactorization, Ratings


@pytest.fixture(scope="module")
def fitted(train):
    return MatrixFactorization(7).fit(Ratings(train.users, train.items, train.values * 20))


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def ridge_row(model, factors, biases, values, weights):
    """The documented objective for one row, by scikit-learn."""
    scale = model.parameters_.facts.scale
    widths = np.append(np.full(7, scale * (7 + 0.03 * weights.sum())), 4) ** -0.5
    features = np.column_stack([factors, np.ones(len(values))]) * widths
    ridge = Ridge(1, fit_intercept=False).fit(features, values - model.mean_ - biases, weights)
    return ridge.coef_ * widths


def new_ratings(count, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.choice(150, count, replace=False),
        rng.uniform(20, 100, count),
        rng.uniform(0.5, 2, count),
    )


@pytest.mark.parametrize("count", [1, 6, 90])
def test_a_new_users_row_is_the_ridge_solution(model, fitted, count):
    rows, values, weights = new_ratings(count)
    model.fold_in(Ratings([-7] * count, model.item_ids_[rows], values, weights))
    expected = ridge_row(
        model, model.item_factors_[rows], model.item_biases_[rows], values, weights
    )
    assert model.user_ids_[-1] == -7
    assert_allclose([*model.user_factors_[-1], model.user_biases_[-1]], expected, atol=2e-3)
    assert_array_equal(model.user_factors_[:-1], fitted.user_factors_)
    assert set(model.recommend(-7, 999).items) == set(np.delete(model.item_ids_, rows))


def test_a_new_items_row_is_the_ridge_solution_and_it_is_on_offer(model, fitted):
    rows, values, weights = new_ratings(40)
    model.recommend(1)
    model.fold_in(Ratings(model.user_ids_[rows], [10**30] * 40, values, weights))
    expected = ridge_row(
        model, model.user_factors_[rows], model.user_biases_[rows], values, weights
    )
    assert_allclose([*model.item_factors_[-1], model.item_biases_[-1]], expected, atol=2e-3)
    assert_array_equal(model.user_factors_, fitted.user_factors_)
    lists = model.recommend(n=999)
    assert set(lists.users[lists.items == 10**30]) == set(np.delete(model.user_ids_, rows))


def test_ratings_that_arrive_one_by_one_give_the_same_row_as_all_at_once(model):
    rows, values, _ = new_ratings(25)
    items = model.item_ids_[rows]
    model.fold_in(Ratings([-1] * 25, items, values))
    for item, value in zip(items, values, strict=True):
        model.fold_in([(-2, item)], [value])
    assert_allclose(model.user_factors_[-1], model.user_factors_[-2], atol=2e-3)
    assert_array_equal(model.recommend(-1).items, model.recommend(-2).items)


def test_folded_in_users_and_items_score_nearly_as_well_as_a_refit(train, held_out):
    def is_new(ratings):
        return (ratings.users % 10 == 0) | (ratings.items % 10 == 0)

    as_text = Ratings(train.users, train.items, train.values, ids="text")
    test = Ratings(held_out.users, held_out.items, held_out.values, ids="text")[is_new(held_out)]
    model = MatrixFactorization(7).fit(as_text[~is_new(train)])
    before = model.evaluate(test, k=None).test.rmse
    after = -model.fold_in(as_text[is_new(train)]).score(test)
    assert after < -1.02 * MatrixFactorization(7).fit(as_text).score(test) < before


def test_serving_goes_on_while_other_threads_fold_in(model, fitted):
    users, items = fitted.user_ids_[:50], fitted.item_ids_
    expected = fitted.recommend(users, candidates=items)

    def work(task):
        rows, values, _ = new_ratings(20, task)
        if task % 2:
            model.fold_in(Ratings([-task] * 21, [*items[rows], -task], [*values, 50]))
            assert not set(model.recommend(-task, 999).items) & {*items[rows], -task}
        else:
            assert_array_equal(model.recommend(users, candidates=items).items, expected.items)
            assert_array_equal(model.predict(expected.users, expected.items), expected.predictions)
            assert model.predict(-task - 1, -task - 1)[0] > 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(400)))
    assert len(model.user_ids_) == len(fitted.user_ids_) + 200
