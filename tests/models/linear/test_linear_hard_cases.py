"""Data on which a solver could take a plateau for the minimum."""

import numpy as np
import pytest
from sklearn import datasets, svm
from sklearn.preprocessing import scale

from hamsi import LinearSVM, SoftmaxRegression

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
