"""Data on which a solver could take a plateau for the minimum."""

import numpy as np
import pytest
from sklearn import datasets, svm
from sklearn.preprocessing import scale

from hamsi import LinearSVM, SoftmaxRegression
from hamsi.solvers import Lbfgs, Newton

CANCER, SICK = datasets.load_breast_cancer(return_X_y=True)
IRIS, SPECIES = datasets.load_iris(return_X_y=True)
DIGITS, DIGIT = datasets.load_digits(n_class=2, return_X_y=True)


def objective_at(model, X, y, other=None):
    other = other or model
    return model.objective(X, y).value(np.vstack([other.coef_.T, other.intercept_]).ravel())


@pytest.mark.parametrize(
    ("X", "y", "alpha"),
    [
        (scale(IRIS), SPECIES == 1, 1),
        (scale(IRIS), SPECIES == 2, 100),
        (scale(CANCER) * 1e-3, SICK, 1e-4),
        (scale(CANCER) * 1e-8, SICK, 1e-4),
        (DIGITS, DIGIT, 1e-4),
        (IRIS * 10, SPECIES == 0, 1e-4),
    ],
    ids=["heavy penalty", "heavier", "small features", "tiny", "separable", "far apart"],
)
def test_the_default_svm_is_no_worse_than_libsvm(X, y, alpha):
    model = LinearSVM(alpha).fit(X, y)
    reference = svm.SVC(kernel="linear", C=1 / (alpha * len(y)), tol=1e-9).fit(X, y)
    assert objective_at(model, X, y) < 1.001 * objective_at(model, X, y, reference)


@pytest.mark.parametrize(
    "model", [SoftmaxRegression(), LinearSVM(), LinearSVM(loss="squared_hinge")], ids=str
)
@pytest.mark.parametrize("constant", [1e6, 20240101])
def test_a_large_constant_column_changes_nothing_in_float32(model, constant):
    X = np.column_stack([scale(CANCER), np.full(len(SICK), constant)])
    best = objective_at(model.fit(X[:, :-1], SICK), X[:, :-1], SICK)
    assert objective_at(model.fit(X.astype(np.float32), SICK), X, SICK) < 1.005 * best


def test_an_offset_changes_nothing_on_wide_data():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3000)), rng.integers(0, 3, 60)
    best = objective_at(SoftmaxRegression().fit(X, y), X, y)
    assert objective_at(SoftmaxRegression().fit(X + 1000, y), X + 1000, y) < 1.001 * best


def test_outliers_do_not_end_a_fit_early():
    X = scale(IRIS)
    X[0, 0], X[60, 1] = 999_999, -999_999
    best = objective_at(SoftmaxRegression(solver="newton", tol=0).fit(X, SPECIES), X, SPECIES)
    assert objective_at(SoftmaxRegression().fit(X, SPECIES), X, SPECIES) < 1.001 * best


@pytest.mark.parametrize("alpha", [1, 1e-2])
def test_the_logistic_dual_reaches_newtons_minimum(alpha):
    X = scale(CANCER)
    dual, newton = (
        SoftmaxRegression(alpha, solver=name).fit(X, SICK) for name in ("dual", "newton")
    )
    assert objective_at(dual, X, SICK) == pytest.approx(objective_at(newton, X, SICK), rel=1e-5)


@pytest.mark.parametrize(("size", "alpha"), [(1, 1e-4), (100, 1e-4), (1e25, 1e46)])
def test_the_default_svm_separates_wide_rows_of_any_size_in_few_epochs(size, alpha):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 900)), rng.integers(0, 2, 150)
    X[7], X[9], y[9] = 0, X[8], y[8]
    hard = svm.SVC(kernel="linear", C=1e6, tol=1e-9).fit(X, y)
    model = LinearSVM(alpha, max_epochs=30).fit(X * size, y)
    assert np.allclose(model.coef_ * size, hard.coef_, atol=1e-3)


def tall_rows(kind):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60_000, 4)) * [1, 10, 0.1, 1]
    y = (X[:, 0] + X[:, 1] / 10 + rng.logistic(size=len(X)) > 0).astype(int)
    weights = np.ones(len(X))
    if kind == "a class of two rows":
        y[[5, 50_001]] = 2
    elif kind == "outliers":
        X[[3, 1001], [0, 1]], y[[3, 1001]] = 1e6, 0
    elif kind == "a rare column":
        X[:, 3] = 100 * (np.arange(len(X)) % 6000 == 1)
    elif kind == "few weighted rows":
        weights[9:] = 0
    return X, y, weights


@pytest.mark.parametrize(
    "kind", ["plain", "a class of two rows", "outliers", "a rare column", "few weighted rows"]
)
def test_what_samples_of_many_rows_miss_does_not_move_the_minimum(kind):
    X, y, weights = tall_rows(kind)
    model = SoftmaxRegression().fit(X, y, weights)
    exact = SoftmaxRegression(solver=Newton(precondition=False), tol=0).fit(X, y, weights)
    assert model.report_.delivered.objective < (1 + 1e-4) * exact.report_.delivered.objective


def test_a_start_from_a_sample_spares_epochs():
    X, y, _ = tall_rows("plain")
    sampled, cold = (SoftmaxRegression(solver=it).fit(X, y) for it in ("auto", Lbfgs(memory=10)))
    assert len(sampled.report_.history) < len(cold.report_.history)


def test_softmax_undoes_a_shift_that_all_classes_share():
    X = scale(IRIS)
    model = SoftmaxRegression(0.01, warm_start=True).fit(X, SPECIES)
    best = model.coef_.copy()
    model.coef_[:] += 1
    assert np.allclose(model.fit(X, SPECIES).coef_, best, atol=0.01)
