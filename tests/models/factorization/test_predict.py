import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import hamsi
from hamsi import MatrixFactorization, Ratings


@pytest.fixture(scope="module")
def model(train):
    return MatrixFactorization(5, penalty=0.3).fit(train)


def test_predictions_follow_from_the_public_factors(model, train):
    users = np.searchsorted(model.user_ids_, train.users)
    items = np.searchsorted(model.item_ids_, train.items)
    expected = model.mean_ + model.user_biases_[users] + model.item_biases_[items]
    expected += (model.user_factors_[users] * model.item_factors_[items]).sum(1)
    assert model.user_factors_.shape == (len(train.user_ids), 5)
    assert expected.max() > 5
    assert_allclose(model.predict(train, clip=False), expected, atol=1e-5)
    assert_allclose(model.predict(train), expected.clip(1, 5), atol=1e-5)


def test_every_form_of_pairs_gives_the_same_predictions(model):
    expected = model.predict(np.array([[3, 7], [3, 9]]))
    assert_array_equal(model.predict([(3, 7), (3, 9)]), expected)
    assert_array_equal(model.predict([3, 3], [7, 9]), expected)
    assert_array_equal(model.predict(3, [7, 9]), expected)
    assert_array_equal(model.predict(3, 7), expected[:1])
    assert_array_equal(model.predict(pl.DataFrame({"item": [7, 9], "user": [3, 3]})), expected)
    assert model.predict([]).shape == (0,)


def test_an_unknown_id_gets_the_mean_plus_the_known_bias(model):
    user, item = model.user_ids_[4], model.item_ids_[6]
    predictions = model.predict([-1, user, 10**30], [item, 10**15, -1])
    biases = [model.item_biases_[6], model.user_biases_[4], 0]
    assert_allclose(predictions, model.mean_ + np.array(biases), rtol=1e-6)


def test_a_score_refuses_ids_of_the_other_type(model):
    with pytest.raises(TypeError, match=r"integer user ids.*text ones"):
        model.score([("1", 1)], [3])


def test_evaluate_matches_scikit_learn_and_counts_unknown_ids(model, held_out):
    users = np.where(np.arange(len(held_out)) < 7, -1, held_out.users)
    weights = np.linspace(1, 3, len(users))
    test = Ratings(users, held_out.items, held_out.values, weights)
    scores = model.evaluate(test).test
    pair = test.values, model.predict(test)
    assert scores.rmse == pytest.approx(root_mean_squared_error(*pair, sample_weight=weights))
    assert scores.mae == pytest.approx(mean_absolute_error(*pair, sample_weight=weights))
    assert scores.with_unknown_user == (~np.isin(users, model.user_ids_)).sum() >= 7
    assert model.score(test) == -scores.rmse
    assert model.report_.test is None


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        MatrixFactorization().predict([(1, 1)])


def test_swapped_columns_with_unusual_names_are_refused(train, tmp_path):
    frame = pl.DataFrame({"a": train.users, "b": train.items, "c": train.values})
    MatrixFactorization(2, max_epochs=1).fit(frame).save(tmp_path / "model")
    model = hamsi.load(tmp_path / "model")
    assert_array_equal(model.predict(frame), model.predict(train))
    for method in model.predict, model.score, model.evaluate, model.fold_in:
        with pytest.raises(ValueError, match="reorder"):
            method(frame["b", "a", "c"])


def test_without_biases_an_unknown_id_gets_the_mean(train):
    model = MatrixFactorization(4, biases=False).fit(train)
    mean = pytest.approx(train.values.mean())
    assert model.predict([[-1, train.items[0]], [train.users[0], -1]]).tolist() == [mean, mean]
    assert model.recommend(-1, n=2).predictions.tolist() == [mean, mean]


def test_a_score_on_mostly_unknown_users_comes_with_a_warning(train):
    model = MatrixFactorization(4).fit(train[train.users < 200])
    with pytest.warns(UserWarning, match=r"cv=ratings.folds\(\)"):
        model.score(train[train.users > 150])
