"""A recommender works in scikit-learn's tools, though it does not derive from its base class."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from hamsi import MatrixFactorization, MostPopular
from hamsi.data.synthetic import synthetic_ratings

RATINGS = synthetic_ratings(users=100, items=60, ratings=3000, seed=1)
X, Y = np.column_stack([RATINGS.users, RATINGS.items]), RATINGS.values
WEIGHTS = np.random.default_rng(0).uniform(0.1, 2, len(Y))
FOLDS = KFold(2, shuffle=True, random_state=0)


@pytest.fixture
def model():
    return MatrixFactorization(2, max_epochs=5, n_jobs=1)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def scores_by_hand(model, fit_weights=None, score_weights=None):
    def part(rows, weights):
        return X[rows], Y[rows], None if weights is None else weights[rows]

    return [
        clone(model).fit(*part(train, fit_weights)).score(*part(test, score_weights))
        for train, test in FOLDS.split(X)
    ]


def test_cross_validation_gives_the_scores_of_a_plain_loop(model):
    assert cross_val_score(model, X, Y, cv=FOLDS).tolist() == scores_by_hand(model)


def test_a_grid_search_refits_the_best_setting(model):
    search = GridSearchCV(model, {"penalty": [1e4, 0.5]}, cv=FOLDS).fit(X, Y)
    assert search.best_params_ == {"penalty": 0.5}
    model.set_params(penalty=0.5)
    assert search.best_score_ == pytest.approx(np.mean(scores_by_hand(model)))
    assert_array_equal(search.predict(X), model.fit(X, Y).predict(X))


def test_a_model_without_predictions_is_scored_by_its_lists():
    def ndcg(model, X, y):
        return model.evaluate(X, y).ranking.model.ndcg

    expected = [ndcg(MostPopular().fit(X[a], Y[a]), X[b], Y[b]) for a, b in FOLDS.split(X)]
    assert cross_val_score(MostPopular(), X, Y, cv=FOLDS, scoring=ndcg).tolist() == expected


def test_a_pipeline_passes_on_its_pairs_and_settings(model):
    pipeline = make_pipeline(FunctionTransformer(np.fliplr), clone(model))
    pipeline.set_params(matrixfactorization__rank=3)
    pipeline.fit(np.fliplr(X), Y, matrixfactorization__sample_weight=WEIGHTS)
    expected = model.set_params(rank=3).fit(X, Y, WEIGHTS).predict(X)
    assert_array_equal(pipeline.predict(np.fliplr(X)), expected)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("scored", [False, True])
def test_weights_are_routed_where_they_are_requested(model, scored):
    expected = scores_by_hand(model, WEIGHTS, WEIGHTS if scored else None)
    model.set_fit_request(sample_weight=True).set_score_request(sample_weight=scored)
    found = cross_val_score(model, X, Y, cv=FOLDS, params={"sample_weight": WEIGHTS})
    assert found.tolist() == expected
    search = GridSearchCV(clone(model), {"rank": [2]}, cv=FOLDS).fit(X, Y, sample_weight=WEIGHTS)
    assert search.best_score_ == pytest.approx(np.mean(expected))


@pytest.mark.usefixtures("routing")
def test_a_cloned_pipeline_keeps_the_request(model):
    expected = clone(model).fit(X, Y, WEIGHTS).predict(X)
    pipeline = make_pipeline(FunctionTransformer(), model.set_fit_request(sample_weight=True))
    assert_array_equal(clone(pipeline).fit(X, Y, sample_weight=WEIGHTS).predict(X), expected)


@pytest.mark.usefixtures("routing")
def test_weights_that_nobody_requested_and_unknown_requests_are_refused(model):
    clone(model).set_fit_request(sample_weight=True)
    with pytest.raises(UnsetMetadataPassedError, match="sample_weight"):
        make_pipeline(model).fit(X, Y, sample_weight=WEIGHTS)
    with pytest.raises(TypeError, match="fit has no argument 'weights'"):
        model.set_fit_request(weights=True)


def test_a_fit_does_not_import_scikit_learn():
    script = """
import sys
from hamsi import MatrixFactorization
MatrixFactorization(2).fit([(1, 1), (1, 2), (2, 1)], [5, 3, 1]).recommend(2)
print("sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
