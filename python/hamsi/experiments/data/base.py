"""What ratings and tables share as data sets: holding out, shuffling, hashing and scoring."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Generic

import numpy as np

from hamsi._checks import check_choice, check_count, check_number
from hamsi._types import Array, Data, Matrix
from hamsi.data.digest import digest
from hamsi.experiments.data import Model, Scorer, Split
from hamsi.experiments.records import DataFacts, Metric
from hamsi.training.hold_out import Rows

LIST_LENGTH = 10
LABELS = {"rmse": "RMSE", "mae": "MAE", "accuracy": "accuracy"} | {
    name.lower(): f"{name}@{LIST_LENGTH}" for name in ("precision", "recall", "NDCG")
}
LOWER_IS_BETTER = ("rmse", "mae", "objective")
SAMPLED_ROWS = 1000


class HeldOutData(ABC, Generic[Rows]):
    """Rows of which some are fitted and the rest are scored. Subclasses document the arguments."""

    # Each metric that the data offers, with what it takes to measure it.
    _requirements: ClassVar[Mapping[str, str]]

    def __init__(
        self,
        source: Data,
        name: str,
        test: Data,
        validation: float,
        split_seed: int | None,
        metrics: Sequence[str],
        synthetic: bool,
    ) -> None:
        if isinstance(metrics, str) or not metrics:
            offered = ", ".join(self._requirements)
            raise ValueError(f"metrics must be a list of one or more of {offered}")
        for metric in metrics:
            check_choice("each metric", metric, self._requirements)
        if split_seed is not None:
            check_count("split_seed", split_seed, 0, 2**63 - 1)
        self.files = [Path(each) for each in (source, test) if isinstance(each, str | Path)]
        self._name, self._metrics, self._synthetic = name, tuple(metrics), synthetic
        self._validation = check_number("validation", validation, positive=True, below=1)
        self._split_seed = split_seed
        self._rows: Rows = self._read(source, None)
        self._fraction: float | None = None
        self._test: Rows | None = None
        if isinstance(test, int | float):
            self._fraction = check_number("test", test, positive=True, below=1)
        elif test is not None:
            self._test = self._read(test, self._rows)
            if not len(self._test):
                raise ValueError("the test data has no rows")

    @cached_property
    def facts(self) -> DataFacts:
        """The data set's name, hash and metrics."""
        description, splitting = self._describe()
        tables = [self._rows] if self._test is None else [self._rows, self._test]
        fingerprint = digest(part for rows in tables for part in self._hashed_parts(rows))
        scored = "training" if self._fraction is None and self._test is None else "test"
        labels = {name: f"{scored} {label}" for name, label in LABELS.items()}
        metrics = tuple(Metric(m, labels.get(m, m), m in LOWER_IS_BETTER) for m in self._metrics)
        facts = DataFacts(self._name, description, fingerprint, splitting, metrics, self._synthetic)
        if not self._fraction:
            return facts
        # Any change in how rows are drawn shows in a sample, which is quick to split.
        sample = self._rows[np.arange(min(len(self._rows), SAMPLED_ROWS))]
        return replace(facts, draw=digest(self._hashed_parts(self.hold_out(sample, 0.5, 0)[1])))

    def split(self, seed: int, *, search: bool = False) -> Split:
        """Return the shuffled training rows of a seed, and their scorer. See `DataSet`."""
        split_seed = seed if self._split_seed is None else self._split_seed
        training, scored = self._rows, self._rows if self._test is None else self._test
        if self._fraction:
            training, scored = self.hold_out(training, self._fraction, split_seed)
        if search:
            # The same random numbers again would tie this split to the first.
            training, scored = self.hold_out(training, self._validation, split_seed + 2**63)
        # The user's data may have come from `default_rng(seed)`, so the shuffle has its own stream.
        training = training[np.random.default_rng([seed, 1]).permutation(len(training))]
        scorer = partial(self._scorer, training, scored)
        return Split(*self._fit_arguments(training), scorer, self._requirements[self._metrics[0]])

    def hold_out(self, rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
        """Return the rows that remain and those held out. A subclass may follow another rule."""
        return rows.split(fraction, seed)

    def _scorer(self, training: Rows, scored: Rows) -> Scorer:
        objective = None

        def score(model: Model) -> dict[str, float]:
            nonlocal objective
            scores = self._measure(model, training, scored)
            if "objective" in self._metrics and objective is None:
                objective = self._objective(model, training)
            if objective:  # A solver's own figure may mix the values at many points.
                scores["objective"] = objective(model)
            return {name: scores[name] for name in self._metrics if name in scores}

        return score

    def _describe_split(self, noun: str, fraction_of: str = "") -> str:
        """Return the split in words. Stored results compare only while these words stay."""
        if self._fraction:
            test = f"{100 * self._fraction:g}%{fraction_of} held out for testing"
        else:
            test = f"no test {noun}" if self._test is None else f"the given test {noun}"
        fixed = "" if self._split_seed is None else f", always by seed {self._split_seed}"
        return f"{test}{fixed}; grids validated on {100 * self._validation:g}%"

    @abstractmethod
    def _read(self, source: Data, like: Rows | None) -> Rows:
        """Return a caller's rows. Test rows must match `like`, the other rows."""

    @abstractmethod
    def _describe(self) -> tuple[str, str]:
        """Return the rows and their split, in words."""

    @abstractmethod
    def _hashed_parts(self, rows: Rows) -> Iterable[object]:
        """Return all that a score depends on, in the rows' order, which decides the split."""

    @abstractmethod
    def _fit_arguments(self, rows: Rows) -> tuple[Matrix, Array, Array | None]:
        """Return X, y and the weights. They are read-only, since all contenders share them."""

    @abstractmethod
    def _measure(self, model: Model, training: Rows, scored: Rows) -> dict[str, float]:
        """Return the chosen scores that this model can give on the scored rows."""

    @abstractmethod
    def _objective(self, model: Model, rows: Rows) -> Callable[[Model], float] | None:
        """Return the objective on these rows as a function of models like this, if it has one."""


def one_for_each_row(predictions: Data, rows: int) -> Array:
    """Return a model's predictions as an array, after a check of their shape."""
    if np.shape(predictions) != (rows,):
        raise ValueError(f"predict gave the shape {np.shape(predictions)}, not ({rows},)")
    return np.asarray(predictions)
