"""What every classifier must do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import hamsi
from hamsi import LinearSVM, MLPClassifier, MLPRegressor, SoftmaxRegression

MODELS = [LinearSVM(), LinearSVM(loss="squared_hinge"), SoftmaxRegression()]
NETWORK = MLPClassifier((20,), batch_size=16, max_epochs=30)
X, Y = make_classification(600, 40, n_informative=8, n_classes=3, flip_y=0.1, random_state=0)


@pytest.fixture(params=[*MODELS, NETWORK], ids=str)
def model(request):
    return clone(request.param)


def expected_failures(_):
    reason = (
        "fits agree only to their tolerance; test_weights_act_as_repeated_rows checks the objective"
    )
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [*MODELS, NETWORK, MLPRegressor((20,), batch_size=16, max_epochs=30)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_weights_act_as_repeated_rows(model, layout):
    weights = np.arange(len(Y)) % 3
    repeats = np.repeat(np.arange(len(Y)), weights * np.array([1, 2, 1])[Y])
    repeated = model.objective(layout(X[repeats]), Y[repeats])
    weighted = model.set_params(class_weight={1: 2}).objective(layout(X), Y, weights)
    x = np.random.default_rng(0).normal(0, 0.2, weighted.size)
    for one, other in zip(
        weighted.value_and_gradient(x), repeated.value_and_gradient(x), strict=True
    ):
        assert_allclose(one, other, atol=1e-12 if weighted.dtype == np.float64 else 1e-5)


def test_every_layout_gives_the_same_model(model):
    expected = model.fit(X, Y).decision_function(X)
    read_only = X.copy()
    read_only.flags.writeable = False
    for features in (read_only, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X.tolist()):
        assert_array_equal(model.fit(features, Y).decision_function(X), expected)
    for features in (sparse.coo_array(X), sparse.csc_matrix(X)):
        found = model.fit(features, Y).report_.delivered.objective
        assert found == pytest.approx(model.fit(X, Y).report_.delivered.objective, rel=1e-3)


@pytest.mark.parametrize("validation", [None, 0.3, StratifiedKFold(2)], ids=str)
def test_early_stopping_with_text_labels_and_a_rare_class(model, validation):
    labels = np.array(["kedi", "köpek", "kuş"])[Y]
    labels[: 2 if hasattr(validation, "split") else 1] = "ayı"
    model.set_params(early_stopping=True).fit(X, labels, validation=validation)
    errors = [record.validation_error for record in model.report_.history]
    assert model.report_.delivered.validation_error == min(errors)
    assert model.classes_.tolist() == ["ayı", "kedi", "kuş", "köpek"]
    assert model.score(X, labels) > 0.55


def test_evaluate_scores_only_data_that_chose_nothing(model):
    model.fit(X[:300], Y[:300], validation=(X[300:400], Y[300:400]))
    assert model.evaluate(X[400:], Y[400:]).test.accuracy == model.score(X[400:], Y[400:])
    for rows, role in ((slice(300), "training"), (slice(300, 400), "validation")):
        with pytest.raises(ValueError, match=f"this is the {role} data"):
            model.evaluate(X[rows], Y[rows])


@pytest.mark.parametrize(
    "labels", [Y, Y > 0, np.array(["a", "b", "ç"])[Y]], ids=["int", "bool", "text"]
)
def test_a_saved_or_pickled_model_is_the_same(model, labels, tmp_path):
    frame = pd.DataFrame(X.astype(np.float32)).add_prefix("feature ")
    model.set_params(class_weight={labels[0]: 2.0}).fit(frame, labels).save(tmp_path / "model")
    for loaded in (hamsi.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (loaded.get_params(), loaded.report_) == (model.get_params(), model.report_)
        assert_array_equal(loaded.decision_function(frame), model.decision_function(frame))
        assert_array_equal(loaded.predict(frame), model.predict(frame))
        with pytest.raises(ValueError, match="feature names"):
            loaded.predict(frame[frame.columns[::-1]])


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_fit_that_has_not_converged_says_so_and_a_warm_start_goes_on(model):
    model = clone(model)
    with pytest.warns(ConvergenceWarning, match="epoch limit"):
        first = model.set_params(max_epochs=1, warm_start=True).fit(X, Y).report_
    with pytest.warns(ConvergenceWarning, match="epoch limit"):
        second = model.fit(X, Y).report_
    assert second.delivered.objective < first.delivered.objective
    with pytest.raises(ValueError, match="other labels"):
        model.fit(X, Y + 1)
