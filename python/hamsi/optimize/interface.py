"""`minimize` takes SciPy's arguments and returns SciPy's result."""

import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from hamsi._types import Data, Vector
from hamsi.optimize.calls import RaisedByUser, UserCall, as_numbers
from hamsi.optimize.constraints import read_bounds, read_constraints
from hamsi.optimize.descent import Descent
from hamsi.optimize.functions import UserSum
from hamsi.optimize.lagrangian import minimize_under, violation
from hamsi.optimize.settings import Options, resolve_method
from hamsi.solvers.interface import Solver


def minimize(
    fun: Callable[..., object],
    x0: ArrayLike,
    args: object = (),
    method: str | Solver | None = None,
    jac: Callable[..., object] | bool | str | None = None,
    hess: object = None,
    hessp: Callable[..., object] | None = None,
    bounds: Data = None,
    constraints: Data = (),
    tol: float | None = None,
    callback: Callable[..., object] | None = None,
    options: Mapping[str, object] | None = None,
    *,
    subsets: int | None = None,
) -> OptimizeResult:
    """Find a local minimum of a smooth function with the compiled solvers, in float64.

    An exception in any of the caller's functions, Ctrl-C included, comes back as it was raised.

    Args:
        fun: `fun(x, *args)` returns a number. It may be NaN or infinite where it is not defined.
        x0: The start, a vector.
        args: Extra arguments for `fun`, `jac`, `hess` and `hessp`.
        method: "gd", "newton" (or "Newton-CG"), "newton-tr" ("trust-ncg"), "lbfgs" ("L-BFGS-B"),
            "hamsi" or "sgd", in any letter case, or a solver from `hamsi.solvers`. The default is
            "lbfgs", or "hamsi" with `subsets`.
        jac: `jac(x, *args)` returns the gradient. True says that `fun` returns it after its value.
            Without it, central differences stand in.
        hess: `hess(x, *args)` returns the Hessian: dense, sparse or a `LinearOperator`.
        hessp: `hessp(x, v, *args)` returns the Hessian times v. Without this or `hess`, Newton's
            method takes differences of the gradient.
        bounds: A `Bounds`, or a (lowest, highest) pair for each variable. The result lies within
            them, but `fun` may be called outside.
        constraints: SciPy's dicts, `LinearConstraint` or `NonlinearConstraint`: one, or a list.
        tol: Sets both `gtol` and `ctol`.
        callback: Called after each iteration with x, or with a result if its one parameter is
            named `intermediate_result`. It may raise `StopIteration` to stop.
        options: `maxiter` (15,000, or 1,000 for SGD), `gtol` (1e-6, on the gradient's largest
            entry), `ctol` (1e-8, on the constraints), `time_limit` in seconds, `seed` and `disp`.
        subsets: Minimize the sum of `fun(x, k, *args)` over k in `range(subsets)`. `jac`, `hess`
            and `hessp` then also take k, just before `args`.

    Returns:
        `x`, `fun`, `jac`, `success`, `status`, `message`, `nit`, `nfev`, `njev` and `nhev`. With
        bounds or constraints, also `maxcv`, the largest violation, and `v`, the multipliers of
        each constraint and then of the bounds.
    """
    solver = resolve_method(method, subsets is not None)
    chosen = Options.read(options, tol, solver)
    function = UserSum(fun, args, jac, hess, hessp, subsets)
    descent = Descent(solver, chosen, _watcher(callback, function))
    try:
        result = _solve(function, _as_start(x0), bounds, constraints, descent)
    except RaisedByUser as raised:
        error = raised.error
    else:
        if chosen.disp:
            print(result)
        return result
    raise error  # Raised in the handler, it would gain the carrier as its context.


def _solve(
    function: UserSum, x: Vector, bounds: Data, constraints: Data, descent: Descent
) -> OptimizeResult:
    box = None if bounds is None else read_bounds(bounds, x.size)
    lower, upper = (box.lower, box.upper) if box else (-np.inf, np.inf)
    start = function.at(x := np.clip(x, lower, upper))
    if not math.isfinite(start.value):
        raise ValueError(f"fun is {start.value} at x0; start where it is finite")
    if not np.isfinite(start.gradient).all():
        raise ValueError("the gradient is not finite at x0; start where fun is smooth")
    if limits := read_constraints(constraints, x) + ([box] if box else []):
        x, ending, multipliers = minimize_under(limits, function, x, descent)
    else:
        x, ending = descent.run(function, x)
    end, result = function.at(np.clip(x, lower, upper)), OptimizeResult()
    result.update(x=end.x, fun=end.value, jac=end.gradient, nit=descent.iterations)
    result.update(success=ending.converged, status=ending.status, message=ending.message)
    result.update(function.counts())
    if limits:
        result.update(maxcv=violation(limits, end.x), v=multipliers)
    return result


def _as_start(x0: ArrayLike) -> Vector:
    x = np.atleast_1d(as_numbers("x0", x0))
    if x.ndim != 1 or x.size == 0:
        raise ValueError(f"x0 must be a vector of one or more numbers, but has the shape {x.shape}")
    if not np.isfinite(x).all():
        raise ValueError(f"x0 must be finite, not {x}")
    return x


def _watcher(callback: Callable[..., object] | None, function: UserSum) -> Callable[[Vector], bool]:
    """Return either of SciPy's kinds of callback as a function of x that says whether to stop."""
    if callback is None:
        return lambda _: False
    call, wants_result = UserCall("callback", callback), False
    with suppress(ValueError):  # Some built-in functions have no signature.
        wants_result = list(inspect.signature(callback).parameters) == ["intermediate_result"]
    if wants_result:
        call = UserCall("callback", lambda result: callback(intermediate_result=result))

    def watch(x: Vector) -> bool:
        result = OptimizeResult()
        if wants_result:
            result.update(x=x.copy(), fun=function.at(x).value)
        try:
            call(result if wants_result else x)
        except RaisedByUser as raised:
            if isinstance(raised.error, StopIteration):
                return True
            raise
        return False

    return watch
