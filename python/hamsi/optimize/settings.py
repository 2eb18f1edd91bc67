"""Reads the `method`, `tol` and `options` of `minimize`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from scipy.optimize import OptimizeWarning

from hamsi._checks import check_choice, check_count, check_number
from hamsi._types import Data
from hamsi.solvers import GradientDescent, Hamsi, Lbfgs, Needs, Newton, Sgd, Solver
from hamsi.solvers.names import resolve_solver

# A call into Python costs far more than a curvature pair, so these keep more than a model's do.
PAIRS = 10
METHODS: dict[str, Solver] = {
    "gd": GradientDescent(),
    "newton": Newton(),
    "newton-tr": Newton(trust_region=True),
    "lbfgs": Lbfgs(memory=PAIRS),
    "hamsi": Hamsi(final_memory=PAIRS),
    "sgd": Sgd(),
}
SCIPY_NAMES = {"l-bfgs-b": "lbfgs", "newton-cg": "newton", "trust-ncg": "newton-tr"}

# SGD's step falls to zero at the limit, so it tends to use all that it is given.
SGD_ITERATIONS = 1000


def resolve_method(method: str | Solver | None, by_subset: bool) -> Solver:
    """Return the solver that `method` stands for."""
    if method is None:
        return METHODS["hamsi" if by_subset else "lbfgs"]
    if not isinstance(method, str):
        return resolve_solver(method)
    name = method.lower()
    check_choice("method", name, [*METHODS, *SCIPY_NAMES])
    return METHODS[SCIPY_NAMES.get(name, name)]


@dataclass(frozen=True)
class Options:
    """The keys of `options`, which `minimize` explains."""

    maxiter: int = 15_000
    gtol: float = 1e-6
    ctol: float = 1e-8
    time_limit: float | None = None
    seed: int = 0
    disp: bool = False

    def __post_init__(self) -> None:
        check_count("maxiter", self.maxiter, 0)
        check_number("gtol", self.gtol)
        check_number("ctol", self.ctol)
        check_count("seed", self.seed, 0, 2**63 - 1)
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit, positive=True)

    @classmethod
    def read(cls, options: Mapping[str, Data] | None, tol: float | None, solver: Solver) -> Self:
        """Fill in the defaults. As in SciPy, an unknown key is a warning, and a key beats `tol`."""
        if not isinstance(options, Mapping | None):
            raise TypeError(f"options must be a dict, not {options!r}")
        known = [field.name for field in fields(cls)]
        chosen: dict[str, Data] = (
            {"maxiter": SGD_ITERATIONS} if Needs.of(solver).has_schedule else {}
        )
        if tol is not None:
            chosen["gtol"] = chosen["ctol"] = check_number("tol", tol)
        for key, value in (options or {}).items():
            if key not in known:
                message = f"the option {key!r} is ignored; the options are {', '.join(known)}"
                warnings.warn(message, OptimizeWarning, stacklevel=3)
            elif value is not None:
                # SciPy's users often write a count as 1e4.
                whole = key == "maxiter" and isinstance(value, float) and value.is_integer()
                chosen[key] = int(value) if whole else value
        return cls(**chosen)
