"""What an experiment asks of a data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from hamsi._types import Array, Matrix
from hamsi.experiments.records import DataFacts

Model: TypeAlias = Any  # It is an estimator or a fitted model, from any library.
Scorer: TypeAlias = Callable[[Model], Mapping[str, float]]


@dataclass(frozen=True)
class Split:
    """The rows to fit, and a scorer that keeps the other rows out of the contenders' reach.

    Attributes:
        X, y, weights: The arguments of `fit(X, y, sample_weight)`.
        new_scorer: Called once for each trial. It returns a function that gives a fitted model's
            scores by metric, and leaves out those that the model cannot give.
        requirement: What it takes to measure the main metric, for a failed trial's note.
    """

    X: Matrix
    y: Array
    weights: Array | None
    new_scorer: Callable[[], Scorer]
    requirement: str = "a model that the data set can score"


@runtime_checkable
class DataSet(Protocol):
    """Data that an experiment can split and score on."""

    @property
    def facts(self) -> DataFacts:
        """The data set's name, hash and metrics."""

    @property
    def files(self) -> Sequence[Path]:
        """The files that the data came from, which no output may replace."""

    def split(self, seed: int, *, search: bool = False) -> Split:
        """Return the training rows, to be scored on the test rows.

        For a `search`, return part of the training rows, to be scored on the rest of them.
        """
