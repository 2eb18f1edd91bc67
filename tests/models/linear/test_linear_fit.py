import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import LinearConstraint, minimize
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from hamsi import LinearSVM, MatrixFactorization, SoftmaxRegression
from hamsi.solvers import Sgd
from hamsi.tabular.linear.automatic import _largest_mean_square

FULL_BATCH = ["auto", "lbfgs", "newton", "newton-tr", "hamsi", "gd"]
SGD = ["sgd", Sgd(batch_size=16, step=0.3)]


def blobs(classes, rows=400, columns=12):
    X, y = datasets.make_classification(
        rows, columns, n_informative=6, n_classes=classes, flip_y=0.1, random_state=0
    )
    order = np.argsort(y)  # the worst order for an incremental solver
    return X[order] / 2 + 0.3, y[order]


def objective_at(model, X, y, other=None):
    """Our objective, which the kernels' tests check against NumPy, at any model's coefficients."""
    objective, other = model.objective(X, y), other or model
    return objective.value(np.vstack([other.coef_.T, other.intercept_]).ravel()[: objective.size])


def fit(model, X, y):
    if model.solver not in SGD:
        return model.fit(X, y)
    with pytest.warns(ConvergenceWarning, match="epoch limit"):
        return model.set_params(max_epochs=300).fit(X, y)


def tight_logistic(alpha, rows):
    return LogisticRegression(
        C=1 / (alpha * rows), solver="newton-cholesky", tol=1e-10, max_iter=500
    )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("solver", FULL_BATCH + SGD, ids=str)
def test_softmax_matches_scikit_learn(solver, classes):
    X, y = blobs(classes)
    model = fit(SoftmaxRegression(0.01, solver=solver), X, y)
    reference = tight_logistic(0.01, len(y)).fit(X, y)
    assert objective_at(model, X, y) == pytest.approx(
        objective_at(model, X, y, reference), rel=3e-4
    )
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=0.02)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", [*FULL_BATCH, "dual", *SGD], ids=str)
def test_the_hinge_matches_libsvm(solver, layout):
    X, y = blobs(2)
    model = fit(LinearSVM(0.01, solver=solver), layout(X), y)
    reference = svm.SVC(kernel="linear", C=1 / (0.01 * len(y)), tol=1e-7).fit(X, y)
    assert objective_at(model, X, y) == pytest.approx(
        objective_at(model, X, y, reference), rel=1.5e-3 if solver in SGD else 1e-3
    )


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("solver", ["auto", "dual", "newton", "hamsi"])
def test_one_against_the_rest_matches_liblinear(solver, loss):
    X, y = blobs(4)
    model = LinearSVM(0.01, loss=loss, fit_intercept=False, solver=solver).fit(X, y)
    reference = svm.LinearSVC(
        loss=loss, C=0.25, fit_intercept=False, tol=1e-7, max_iter=10**6, random_state=0
    ).fit(X, y)
    reference.intercept_ = np.zeros(4)
    assert objective_at(model, X, y) == pytest.approx(
        objective_at(model, X, y, reference), rel=1e-3
    )
    assert not model.intercept_.any()


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "load", [datasets.load_breast_cancer, datasets.load_wine, datasets.load_digits]
)
def test_default_softmax_converges_on_unscaled_features(load, dtype):
    X, y = load(return_X_y=True)
    model = SoftmaxRegression().fit(X.astype(dtype), y)
    assert model.coef_.dtype == dtype
    best = objective_at(model, X, y, tight_logistic(1e-4, len(y)).fit(X, y))
    assert objective_at(model, X, y) < 1.001 * best


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_default_svm_converges_on_unscaled_features(dtype):
    X, y = (part[::4] for part in datasets.load_breast_cancer(return_X_y=True))
    X = X[:, :8]
    # The slack form, by SLSQP, in variables that are scaled for its sake.
    scale, rows = X.std(0), len(y)
    signed = (2 * y - 1)[:, None] * np.column_stack([(X - X.mean(0)) / scale, np.ones(rows)])
    ridge = np.concatenate([1e-4 / scale**2, np.zeros(rows + 1)])
    slack = np.concatenate([np.zeros(9), np.full(rows, 1 / rows)])
    best = minimize(
        lambda z: (ridge @ z**2 / 2 + slack @ z, ridge * z + slack),
        np.ones(rows + 9),
        jac=True,
        method="SLSQP",
        bounds=[(None, None)] * 9 + [(0, None)] * rows,
        constraints=LinearConstraint(np.hstack([signed, np.eye(rows)]), 1),
        options={"ftol": 1e-10, "maxiter": 1000},
    )
    model = LinearSVM().fit(X.astype(dtype), y)
    assert objective_at(model, X, y) == pytest.approx(best.fun, rel=1e-3)


def test_the_default_svm_converges_on_many_unscaled_classes():
    X, y = datasets.load_digits(return_X_y=True)
    model = LinearSVM().fit(X, y)
    assert model.report_.stop_reason == "converged"
    assert objective_at(model, X, y) < 1.001 * objective_at(
        model, X, y, LinearSVM(tol=1e-5).fit(X, y)
    )


def test_the_default_svm_matches_libsvm_on_heart_scale(real_data):
    X, y = datasets.load_svmlight_file(real_data / "libsvm/heart_scale")
    model = LinearSVM().fit(X, y)
    reference = svm.SVC(kernel="linear", C=1e4 / len(y), tol=1e-6).fit(X.toarray(), y)
    assert objective_at(model, X, y) == pytest.approx(
        objective_at(model, X, y, reference), rel=1e-3
    )


def test_the_dual_reports_its_gap():
    report = LinearSVM(0.01, solver="dual", tol=1e-6).fit(*blobs(2)).report_
    assert 0 <= report.delivered.gap <= 1e-6 * report.delivered.objective
    assert "duality gap" in str(report)


@pytest.mark.parametrize(
    ("model", "alternative"),
    [
        (SoftmaxRegression(0, solver="dual"), "use lbfgs"),
        (LinearSVM(solver="als"), "use lbfgs or hamsi"),
        (MatrixFactorization(solver="newton"), "use lbfgs or hamsi"),
        (MatrixFactorization(solver="dual"), "use lbfgs"),
    ],
    ids=str,
)
def test_a_pair_that_cannot_work_names_an_alternative(model, alternative):
    with pytest.raises(ValueError, match=alternative):
        model.fit([[0, 1], [1, 0], [1, 1]], [0, 1, 2])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_usable_input_is_not_copied(dtype, layout):
    X, y = blobs(2, rows=2000, columns=300)
    X = layout(X.astype(dtype))
    tracemalloc.start()
    SoftmaxRegression(0.1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 300 * np.dtype(dtype).itemsize / 3


def test_untidy_sparse_input_gives_the_same_model_and_is_left_alone():
    X, y = blobs(2)
    halves = np.hstack([X[:, ::-1], X]).ravel() / 2
    columns = np.tile(np.r_[11:-1:-1, 0:12], len(y))
    untidy = sparse.csr_array((halves, columns, np.arange(len(y) + 1) * 24), X.shape)
    assert_allclose(
        LinearSVM(0.1).fit(untidy, y).coef_, LinearSVM(0.1).fit(sparse.csr_array(X), y).coef_
    )
    assert_array_equal(untidy.indices, columns)
    untidy.indices[5] = 99
    with pytest.raises(ValueError, match="indices"):
        LinearSVM().fit(untidy, y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_largest_mean_square_is_estimated_from_a_sample(layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 40)) * (rng.random((20_000, 40)) < 0.5)
    X[:, 17] = 30
    objective = LinearSVM().objective(layout(X), X[:, 0] > 0)
    assert _largest_mean_square(objective.examples) == pytest.approx(900, rel=0.1)
