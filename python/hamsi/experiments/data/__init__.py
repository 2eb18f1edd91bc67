"""What an experiment asks of a data set, and the kinds that come with hamsi."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from hamsi._checks import check_choice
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


def check_metrics(metrics: Sequence[str], offered: Sequence[str]) -> tuple[str, ...]:
    """Return `metrics` if it lists one or more of those `offered`."""
    if isinstance(metrics, str) or not metrics:
        raise ValueError(f"metrics must be a list of one or more of {', '.join(offered)}")
    for metric in metrics:
        check_choice("each metric", metric, offered)
    return tuple(metrics)


def files_among(*sources: Any) -> list[Path]:
    """Those of a data set's sources that are files."""
    return [Path(source) for source in sources if isinstance(source, str | Path)]
