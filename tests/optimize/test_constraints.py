import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, rosen, rosen_der

from hamsi import minimize

FAST = ["newton", "newton-tr", "lbfgs"]


def distance(x):
    return (x[0] - 2) ** 2 + (x[1] - 1) ** 2


# Each says x1^2 <= x2 and x1 + x2 <= 2.
FORMS = {
    "dicts": [
        {"type": "ineq", "fun": lambda x: x[1] - x[0] ** 2},
        {"type": "ineq", "fun": lambda x, top: top - x[0] - x[1], "args": (2,)},
    ],
    "one dict": {
        "type": "ineq",
        "fun": lambda x: [x[1] - x[0] ** 2, 2 - x[0] - x[1]],
        "jac": lambda x: [[-2 * x[0], 1], [-1, -1]],
    },
    "objects": [
        NonlinearConstraint(lambda x: x[0] ** 2 - x[1], -np.inf, 0, jac=lambda x: [2 * x[0], -1]),
        LinearConstraint(sparse.csr_array([[1.0, 1.0]]), ub=2),
    ],
    "one object": NonlinearConstraint(lambda x: [x[0] ** 2 - x[1], x.sum()], -np.inf, [0, 2]),
}


@pytest.mark.parametrize("method", ["gd", "hamsi", *FAST])
@pytest.mark.parametrize("form", FORMS)
def test_the_parabola_and_the_line_meet_at_the_minimum(method, form):
    result = minimize(distance, [0, 0], method=method, constraints=FORMS[form])
    assert result.success
    np.testing.assert_allclose(result.x, [1, 1], atol=1e-7)
    assert result.fun == pytest.approx(1, abs=1e-7)
    assert result.maxcv <= 1e-8
    # (-2, 0) + v1 (2, -1) + v2 (1, 1) = 0. A dict's function has the opposite sign.
    sign = -1 if "dict" in form else 1
    np.testing.assert_allclose(np.concatenate(result.v), sign * 2 / 3, atol=1e-5)


@pytest.mark.parametrize("method", FAST)
def test_hock_and_schittkowski_71_matches_slsqp(method):
    problem = {
        "fun": lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        "x0": [1, 5, 5, 1],
        "bounds": [(1, 5)] * 4,
        "constraints": [
            {"type": "ineq", "fun": lambda x: x.prod() - 25},
            {"type": "eq", "fun": lambda x: x @ x - 40},
        ],
    }
    result = minimize(**problem, method=method)
    assert result.success
    np.testing.assert_allclose(result.x, optimize.minimize(**problem, tol=1e-12).x, atol=1e-5)


@pytest.mark.parametrize("method", FAST)
@given(seed=st.integers(0, 10_000), size=st.integers(1, 6))
@settings(max_examples=15)
def test_bounded_least_squares_matches_scipy_and_stays_in_its_bounds(method, seed, size):
    rng = np.random.default_rng(seed)
    matrix, target = rng.normal(size=(size + 5, size)), 3 * rng.normal(size=size + 5)
    lower, upper = -rng.random(size), rng.random(size)

    def squares(x):
        errors = matrix @ x - target
        return errors @ errors / 2, matrix.T @ errors

    result = minimize(squares, np.ones(size), (), method, True, bounds=Bounds(lower, upper))
    assert result.success
    truth = optimize.lsq_linear(matrix, target, (lower, upper), method="bvls")
    np.testing.assert_allclose(result.x, truth.x, atol=1e-5)
    assert np.all((lower <= result.x) & (result.x <= upper))


@given(seed=st.integers(0, 10_000))
@settings(max_examples=20)
def test_the_nearest_point_of_a_polytope_matches_slsqp(seed):
    rng = np.random.default_rng(seed)
    point, faces = 3 * rng.normal(size=4), rng.normal(size=(5, 4))
    problem = {
        "fun": lambda x: ((x - point) @ (x - point), 2 * (x - point)),
        "x0": np.zeros(4),
        "jac": True,
        "constraints": [LinearConstraint(faces, -1, 0.5), LinearConstraint(np.ones(4), 0, 0)],
    }
    result = minimize(**problem)
    assert result.success
    np.testing.assert_allclose(result.x, optimize.minimize(**problem, tol=1e-12).x, atol=1e-5)


def test_none_is_no_bound_and_equal_bounds_fix_a_variable():
    result = minimize(rosen, [0, 0], jac=rosen_der, bounds=[(0.5, 0.5), (None, None)])
    assert result.success
    assert result.x[0] == 0.5
    assert result.x[1] == pytest.approx(0.25, abs=1e-7)


def test_a_slack_constraint_has_no_multiplier():
    result = minimize(distance, [0, 0], constraints=LinearConstraint([1, 1], ub=10))
    np.testing.assert_allclose(result.x, [2, 1], atol=1e-6)
    assert (result.v[0][0], result.maxcv) == (0, 0)


@pytest.mark.parametrize("method", FAST)
def test_a_function_that_outruns_the_first_penalty_is_caught(method):
    on_line = LinearConstraint([1, 1], 1, 1)
    result = minimize(lambda x: -500 * x[0] * x[1], [0, 0], method=method, constraints=on_line)
    assert result.success
    np.testing.assert_allclose(result.x, 0.5, atol=1e-6)


@pytest.mark.parametrize("method", FAST)
def test_constraints_that_contradict_are_no_success(method):
    both = [LinearConstraint([1, 0], lb=1), LinearConstraint([1, 0], ub=0)]
    result = minimize(distance, [0, 0], method=method, constraints=both)
    assert (result.success, result.status) == (False, 4)
    assert result.maxcv == pytest.approx(0.5, abs=1e-3)


def test_maxiter_counts_the_iterations_of_all_rounds():
    needed = minimize(distance, [0, 0], constraints=FORMS["dicts"]).nit
    options = {"maxiter": needed - 1}
    result = minimize(distance, [0, 0], constraints=FORMS["dicts"], options=options)
    assert (result.success, result.status, result.nit) == (False, 1, needed - 1)


@pytest.mark.parametrize(
    ("given_", "message"),
    [
        ({"bounds": [(0, 1)] * 3}, "2 pairs"),
        ({"bounds": [(0, 1), (2, 1)]}, "no number lies from 2.0 to 1.0, at index 1"),
        ({"bounds": [(0, np.nan), (0, 1)]}, "no number lies from 0.0 to nan"),
        ({"bounds": Bounds(0, 1, keep_feasible=True)}, "keep_feasible is not offered"),
        ({"constraints": {"type": "<=", "fun": sum}}, "the type of constraint 0"),
        ({"constraints": {"type": "eq"}}, "the fun of constraint 0 must be a function"),
        ({"constraints": {"type": "eq", "fun": sum, "grad": sum}}, "a key of constraint 0"),
        ({"constraints": {"type": "eq", "fun": lambda x: np.nan}}, "finite at x0"),
        ({"constraints": {"type": "eq", "fun": sum, "jac": sum}}, r"Jacobian .* \(1, 2\)"),
        ({"constraints": LinearConstraint([1, 1, 1], 0, 0)}, r"matrix .* \(1, 2\), not \(1, 3\)"),
        ({"constraints": NonlinearConstraint(sum, [0, 0], 1)}, "limits of constraint 0"),
        ({"constraints": [FORMS["one dict"], sum]}, "constraint 1 must be a dict"),
    ],
)
def test_a_bad_constraint_is_named(given_, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(distance, [1, 1], **given_)
