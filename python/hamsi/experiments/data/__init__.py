"""What an experiment asks of a data set. Each module here holds one kind.

A module's name is the `kind` that a TOML file gives, and its function `from_spec(table, folder)`
builds the data set from the other keys.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from hamsi.experiments.records import DataFacts

Score = Callable[[Any], Mapping[str, float]]


@dataclass(frozen=True)
class Split:
    """The rows to fit, and a judge that holds the other rows out of the contenders' reach.

    Attributes:
        X, y, weights: As for `fit(X, y, sample_weight)`.
        new_scorer: Called once for each trial. Its result scores a fitted model, by metric. It
            may leave out any metric but the main one.
    """

    X: Any
    y: Any
    weights: Any
    new_scorer: Callable[[], Score]


@runtime_checkable
class DataSet(Protocol):
    """Data that an experiment can split and score on."""

    @property
    def facts(self) -> DataFacts:
        """Its name, hash and metrics."""

    @property
    def files(self) -> Sequence[Path]:
        """The files that it came from, which no output may replace."""

    def split(self, seed: int, *, search: bool = False) -> Split:
        """Training rows, scored on test rows.

        For a `search`, it is part of those training rows, scored on the rest of them.
        """
