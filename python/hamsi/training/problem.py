"""What an estimator hands to the training loop."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from hamsi._types import Vector
from hamsi.data.examples import Examples
from hamsi.data.ratings import Ratings
from hamsi.solvers.interface import Solver
from hamsi.solvers.objective import Objective

Parameters = TypeVar("Parameters")
Data = TypeVar("Data", Ratings, Examples)

# Stands for validation data in a process that was given none, while others were.
NO_SHARE = object()


@dataclass(frozen=True)
class Division(Generic[Data]):
    """The data to fit and that to validate on, with a description of the latter."""

    training: Data
    validation: Data | None = None
    description: str = ""

    def digest(self) -> str:
        """A hash of every number in both, in order."""
        from joblib import hash as hash_of

        parts = (self.training, self.validation)
        return str(hash_of([part.arrays() for part in parts if part is not None], "sha1"))


def first_split(splitter: Any, X: Any, y: NDArray[Any]) -> tuple[NDArray[np.intp], ...]:
    """A scikit-learn splitter's first training and held-out rows. A shard may have no rows."""
    return next(splitter.split(X, y)) if len(y) else (np.arange(0), np.arange(0))


@dataclass(frozen=True)
class HeldOut:
    """Validation data: a description for the report, the error on it at x, and its hash."""

    description: str
    error: Callable[[Vector], float]
    fingerprint: str


@dataclass(frozen=True)
class Problem(Generic[Parameters]):
    """An objective and a solver, with the way from their x to a fitted model.

    Attributes:
        start: Makes the first point, so that nothing holds it once the solver has its copy.
        parameters_at: Gives the fitted parameters for a point that `gather` returned.
        warm: Whether the first point comes from an earlier fit.
        fingerprints: Of the data that was given to fit, and of the part of it that is trained on.
        digest: Of the data, if the job has a checkpoint.
        notes: Labelled lines for the report.
        gather: Joins the processes' parts of x, if each has only a part.
        replicated: The part of x of which every process holds a copy.
    """

    objective: Objective
    solver: Solver
    tol: float
    start: Callable[[], Vector]
    parameters_at: Callable[[Vector], Parameters]
    metric: str
    held_out: HeldOut | None
    warm: bool
    fingerprints: Iterable[str]
    digest: str
    notes: Mapping[str, str] = field(default_factory=dict)
    gather: Callable[[Vector], Vector] = lambda x: x
    replicated: Callable[[Vector], Vector] = lambda x: x
