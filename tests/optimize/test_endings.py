import itertools
import signal

import numpy as np
import pytest
from scipy.optimize import OptimizeWarning, rosen, rosen_der, rosen_hess_prod

from hamsi import DivergenceError, minimize, solvers

FULL_BATCH = ["gd", "newton", "newton-tr", "lbfgs"]
START = [-1.2, 1.0]


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt, SystemExit, DivergenceError])
@pytest.mark.parametrize("place", ["fun", "jac", "hessp", "constraint", "callback"])
@pytest.mark.parametrize("call", [0, 5])
def test_an_exception_comes_back_as_raised_and_nothing_is_called_after_it(kind, place, call):
    error, log = kind("mine"), []

    def logged(name, function):
        def wrapper(*arguments):
            log.append(name)
            if name == place and log.count(name) > call:
                raise error
            return function(*arguments)

        return wrapper

    with pytest.raises(kind) as caught:
        minimize(
            logged("fun", rosen),
            START,
            method="newton",
            jac=logged("jac", rosen_der),
            hessp=logged("hessp", rosen_hess_prod),
            constraints={"type": "ineq", "fun": logged("constraint", lambda x: 9 - x @ x)},
            callback=logged("callback", len),
        )
    assert caught.value is error
    assert error.__context__ is None
    assert caught.traceback[-1].name == "wrapper"
    assert (log[-1], log.count(place)) == (place, call + 1)


@pytest.mark.parametrize("method", [*FULL_BATCH, "hamsi", "sgd"])
def test_ctrl_c_is_raised_by_every_method(method):
    calls = itertools.count()

    def term(x, _):
        if next(calls) == 9:
            signal.raise_signal(signal.SIGINT)
        return rosen(x), rosen_der(x)

    with pytest.raises(KeyboardInterrupt):
        minimize(term, START, method=method, jac=True, subsets=2)


def test_ctrl_c_between_calls_is_raised_too():
    class Interrupted:
        def start(self, objective, x, plan):
            self.x = x
            return self

        def advance(self, seconds_left):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        minimize(rosen, START, method=Interrupted())


@pytest.mark.parametrize("method", FULL_BATCH)
@pytest.mark.parametrize("wrong", [lambda x: -rosen_der(x), lambda x: rosen_der(x) * [-1, 1]])
def test_a_wrong_gradient_is_no_success(method, wrong):
    result = minimize(rosen, START, method=method, jac=wrong, options={"maxiter": 500})
    assert not result.success


def test_a_stall_points_at_the_gradient():
    result = minimize(rosen, START, jac=lambda x: -rosen_der(x))
    assert result.status == 2
    assert "jac matches fun" in result.message


@pytest.mark.parametrize("method", FULL_BATCH)
def test_a_function_without_a_minimum_is_no_success(method):
    result = minimize(lambda x: (-x @ x, -2 * x), [1.0, 2.0], method=method, jac=True)
    assert (result.success, result.status) == (False, 3)


def test_steps_that_overflow_are_no_success():
    def term(x, _):
        with np.errstate(over="ignore"):
            return np.cosh(x).sum(), np.sinh(x)

    unguarded = solvers.Hamsi(paper=solvers.PaperRules())
    result = minimize(term, [5.0], method=unguarded, jac=True, subsets=2)
    assert (result.success, result.status, result.x[0]) == (False, 3, 5.0)


@pytest.mark.parametrize("method", ["newton", "newton-tr", "lbfgs"])
@pytest.mark.parametrize("offset", [0, 1])
def test_a_huge_function_converges_as_far_as_rounding_lets_it(method, offset):
    def huge(x):
        return 1e15 * (rosen(x / 3) + offset), 1e15 / 3 * rosen_der(x / 3)

    result = minimize(huge, START, method=method, jac=True)
    assert result.success
    np.testing.assert_allclose(result.x, 3, atol=1e-5)


@pytest.mark.parametrize("maxiter", [0, 3, 3.0])
def test_the_iteration_limit_is_no_success(maxiter):
    result = minimize(rosen, START, jac=rosen_der, options={"maxiter": maxiter})
    assert (result.success, result.status, result.nit) == (False, 1, maxiter)


def test_the_time_limit_is_no_success():
    result = minimize(rosen, START, jac=rosen_der, options={"time_limit": 1e-9})
    assert (result.success, result.status) == (False, 5)


def test_a_start_at_the_minimum_costs_one_call():
    result = minimize(rosen, [1, 1], jac=rosen_der)
    assert (result.success, result.nit, result.nfev) == (True, 0, 1)


@pytest.mark.parametrize("given", [{"tol": 0.01}, {"tol": 1e-9, "options": {"gtol": 0.01}}])
def test_it_stops_at_the_first_point_within_the_tolerance(given):
    path = []
    result = minimize(rosen, START, jac=rosen_der, callback=path.append, **given)
    within = [np.abs(rosen_der(x)).max() <= 0.01 for x in path]
    assert within == [False] * (result.nit - 1) + [True]


def test_a_callback_sees_results_and_may_stop_the_run():
    seen = []

    def callback(intermediate_result):
        seen.append(intermediate_result)
        if len(seen) == 4:
            raise StopIteration

    result = minimize(rosen, START, jac=rosen_der, bounds=[(-5, -1.1)], callback=callback)
    assert (result.success, result.status, result.nit) == (False, 99, 4)
    assert [each.fun for each in seen] == [rosen(each.x) for each in seen]


def test_disp_prints_the_result(capsys):
    minimize(rosen, START, options={"disp": True})
    assert "Converged" in capsys.readouterr().out


def test_an_unknown_option_warns_at_the_callers_line():
    with pytest.warns(OptimizeWarning, match="'ftol' is ignored") as caught:
        minimize(rosen, START, options={"ftol": 1e-3})
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fun": 3}, "fun must be a function"),
        ({"fun": lambda x: None}, "value of fun must be real and numeric, not None"),
        ({"fun": lambda x: x}, r"value of fun must be one number, but has the shape \(2,\)"),
        ({"fun": lambda x: (rosen(x), rosen_der(x))}, "pass jac=True"),
        ({"fun": lambda x: np.inf}, "fun is inf at x0"),
        ({"x0": [[1, 2], [3, 4]]}, "x0 must be a vector"),
        ({"x0": []}, "x0 must be a vector"),
        ({"x0": [1, np.nan]}, "x0 must be finite"),
        ({"x0": [1j, 1]}, "x0 must be real"),
        ({"jac": True}, "must return a pair"),
        ({"jac": "exact"}, "jac must be a function"),
        ({"jac": lambda x: np.ones(3)}, r"gradient must have the shape \(2,\)"),
        ({"jac": lambda x: x * np.nan}, "gradient is not finite at x0"),
        ({"method": "newton", "hess": lambda x: x}, r"Hessian must have the shape \(2, 2\)"),
        ({"method": "Nelder-Mead"}, "method must be one of 'gd'"),
        ({"method": solvers.Als()}, "only matrix factorization"),
        ({"subsets": 0}, "subsets must be from 1"),
        ({"tol": -1}, "tol must be at least 0"),
        ({"options": {"maxiter": 2.5}}, "maxiter must be a whole number"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        minimize(**{"fun": rosen, "x0": START} | given)
