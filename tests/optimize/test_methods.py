import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from scipy.optimize import OptimizeResult, rosen, rosen_der, rosen_hess, rosen_hess_prod
from scipy.sparse.linalg import aslinearoperator

from hamsi import minimize, solvers

FULL_BATCH = ["gd", "newton", "newton-tr", "lbfgs"]
START = [-1.2, 1.0]


def quadratic(seed, size):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(size, size))
    return root @ root.T + np.eye(size), rng.normal(size=size)


def bowl(x, matrix, pull):
    return x @ matrix @ x / 2 - pull @ x, matrix @ x - pull


@pytest.mark.parametrize("method", FULL_BATCH)
@given(seed=st.integers(0, 10_000), size=st.integers(1, 8))
@settings(max_examples=20)
def test_a_quadratic_ends_at_the_solution_of_its_linear_system(method, seed, size):
    matrix, pull = quadratic(seed, size)
    result = minimize(bowl, np.zeros(size), (matrix, pull), method, jac=True)
    assert result.success
    np.testing.assert_allclose(result.x, np.linalg.solve(matrix, pull), atol=5e-6)


@pytest.mark.parametrize("method", ["newton", "newton-tr", "lbfgs", "hamsi"])
@pytest.mark.parametrize("jac", [rosen_der, None, "2-point"])
def test_rosenbrock_ends_at_ones(method, jac):
    result = minimize(rosen, [1.3, 0.7, 0.8, 1.9, 1.2], method=method, jac=jac)
    assert isinstance(result, OptimizeResult)
    assert (result.success, result.status) == (True, 0)
    np.testing.assert_allclose(result.x, 1, atol=1e-5)
    assert result.fun == rosen(result.x)
    np.testing.assert_allclose(result.jac, rosen_der(result.x), atol=1e-7)


@pytest.mark.parametrize("method", ["newton", "newton-tr"])
@pytest.mark.parametrize(
    "second",
    [
        {"hess": rosen_hess},
        {"hess": lambda x: sparse.csr_array(rosen_hess(x))},
        {"hess": lambda x: aslinearoperator(rosen_hess(x))},
        {"hessp": rosen_hess_prod},
    ],
)
def test_newton_uses_each_form_of_the_hessian(method, second):
    result = minimize(rosen, START, method=method, jac=rosen_der, **second)
    np.testing.assert_allclose(result.x, 1, atol=1e-5)
    assert result.nhev >= result.nit > 0


@pytest.mark.parametrize(
    ("name", "solver"),
    [
        (None, solvers.Lbfgs(memory=10)),
        ("L-BFGS-B", solvers.Lbfgs(memory=10)),
        ("Newton-CG", solvers.Newton()),
        ("trust-ncg", solvers.Newton(trust_region=True)),
        ("GD", solvers.GradientDescent()),
    ],
)
def test_a_name_takes_the_same_steps_as_its_settings(name, solver):
    by_name, by_settings = (
        minimize(rosen, START, method=method, jac=rosen_der, options={"maxiter": 12})
        for method in (name, solver)
    )
    np.testing.assert_array_equal(by_name.x, by_settings.x)


def test_lbfgs_needs_about_as_many_calls_as_scipys():
    start = np.tile(START, 10)
    theirs = optimize.minimize(rosen, start, jac=rosen_der, method="L-BFGS-B", tol=1e-14)
    assert minimize(rosen, start, jac=rosen_der).nfev < 1.3 * theirs.nfev


def test_counts_are_the_calls_made_and_no_point_is_evaluated_twice():
    seen = {"fun": [], "jac": [], "hess": []}

    def counted(name, function):
        return lambda x: seen[name].append(tuple(x)) or function(x)

    result = minimize(
        counted("fun", rosen),
        START,
        method="newton",
        jac=counted("jac", rosen_der),
        hess=counted("hess", rosen_hess),
    )
    assert [result.nfev, result.njev, result.nhev] == [len(set(xs)) for xs in seen.values()]


def test_a_function_may_change_its_argument_and_reuse_its_output():
    start, output = np.array(START), np.empty(2)

    def careless(x):
        value, output[:] = rosen(x), rosen_der(x)
        x[:] = np.nan
        return value, output

    np.testing.assert_allclose(minimize(careless, start, jac=True, method="newton").x, 1, atol=1e-5)
    np.testing.assert_array_equal(start, START)


@pytest.mark.parametrize("method", FULL_BATCH)
def test_a_step_out_of_the_domain_is_taken_back(method):
    def barrier(x):
        return 10 * x[0] - np.log(x[0]) if x[0] > 0 else np.nan

    result = minimize(barrier, 3, method=method, jac=lambda x: 10 - 1 / x)
    assert result.success
    assert result.x == pytest.approx([0.1], abs=1e-7)


class TestFiniteSums:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(8, 25, 4))
    exact = rows @ [1.0, -2.0, 0.5, 3.0]
    noisy = exact + rng.normal(size=(8, 25))
    best = np.linalg.lstsq(rows.reshape(-1, 4), noisy.ravel())[0]

    def term(self, x, k, targets):
        errors = self.rows[k] @ x - targets[k]
        return errors @ errors / 400, self.rows[k].T @ errors / 200

    def solve(self, targets, method, **more):
        return minimize(self.term, np.zeros(4), (targets,), method, True, subsets=8, **more)

    @pytest.mark.parametrize("method", [None, "hamsi", *FULL_BATCH])
    def test_least_squares_matches_numpy(self, method):
        result = self.solve(self.noisy, method)
        assert result.success
        np.testing.assert_allclose(result.x, self.best, atol=5e-6)
        assert result.fun == pytest.approx(np.mean((self.rows @ self.best - self.noisy) ** 2) / 2)

    @pytest.mark.parametrize("form", ["hess", "hessp"])
    def test_the_hessians_of_the_subsets_add_up(self, form):
        second = {
            "hess": lambda x, k, _: self.rows[k].T @ self.rows[k] / 200,
            "hessp": lambda x, v, k, _: self.rows[k].T @ (self.rows[k] @ v) / 200,
        }
        result = self.solve(self.noisy, "newton", **{form: second[form]})
        np.testing.assert_allclose(result.x, self.best, atol=5e-6)
        assert result.nit <= 5
        assert result.nhev > 0

    def test_sgd_converges_where_all_terms_agree(self):
        result = self.solve(self.exact, "sgd")
        assert result.success
        np.testing.assert_allclose(result.x, [1, -2, 0.5, 3], atol=5e-6)

    def test_sgd_that_only_comes_near_is_no_success(self):
        result = self.solve(self.noisy, solvers.Sgd(step=0.1), options={"maxiter": 30})
        assert (result.success, result.status) == (False, 1)
        np.testing.assert_allclose(result.x, self.best, atol=0.02)

    def test_the_seed_decides_the_order(self):
        first, again, other = (
            self.solve(self.noisy, "sgd", options={"maxiter": 3, "seed": seed}).x
            for seed in (1, 1, 2)
        )
        np.testing.assert_array_equal(first, again)
        assert not np.array_equal(first, other)

    def test_a_constraint_counts_once_however_many_subsets_there_are(self):
        on_plane = {"type": "eq", "fun": lambda x: x.sum() - 1}
        rows = self.rows.reshape(-1, 4)
        system = np.block([[rows.T @ rows / 200, np.ones((4, 1))], [np.ones(4), 0]])
        truth = np.linalg.solve(system, [*rows.T @ self.noisy.ravel() / 200, 1])
        result = self.solve(self.noisy, "hamsi", constraints=on_plane)
        assert result.success
        np.testing.assert_allclose([*result.x, *result.v[0]], truth, atol=1e-5)
