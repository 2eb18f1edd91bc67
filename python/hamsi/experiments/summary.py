"""Each contender's figures on one data set, over its seeds and repeats."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median, median_low, stdev

from hamsi.experiments.records import WORST, DataFacts, Metric, Target, Trial
from hamsi.io.tables import Table, duration


@dataclass(frozen=True)
class Summary:
    """The figures of one contender on one data set. A figure is None if no trial gives it.

    Attributes:
        trials: How many trials ran, searches aside.
        score, spread: The mean and the standard deviation, over seeds, of the main metric's final
            value. Each seed counts with the median of its repeats.
        seconds, passes: The medians for a whole fit.
        target: The mean target over seeds.
        seconds_to_target, passes_to_target: The medians at the first checkpoint that is as good
            as the target. A trial without one counts as infinity.
        remarks: How many trials failed, diverged, ran out of time or missed the target.
        notes: The trials' distinct errors and warnings.
    """

    data: str
    contender: str
    trials: int
    score: float | None
    spread: float | None
    seconds: float | None
    passes: float | None
    target: float | None
    seconds_to_target: float | None
    passes_to_target: float | None
    remarks: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Race:
    """The final trials on one data set, from which its table and plots are made."""

    data: DataFacts
    contenders: Sequence[str]
    trials: Sequence[Trial]
    target: Target | None

    def trials_of(self, contender: str) -> list[Trial]:
        """Return one contender's trials."""
        return [trial for trial in self.trials if trial.contender == contender]

    @cached_property
    def targets(self) -> dict[int, float]:
        """The score to reach on each seed."""
        target, metric = self.target, self.data.metric()
        if not isinstance(target, str):
            return {} if target is None else {trial.seed: target for trial in self.trials}
        if target != WORST or target in self.contenders:
            return final_scores(self.trials_of(target), metric)
        ends = [(t.seed, t.last.scores[metric.name]) for t in self.trials if t.finished]
        return dict(sorted(ends, key=lambda end: metric.loss(end[1])))

    @property
    def mean_target(self) -> float | None:
        """The mean of the seeds' targets, if there are any."""
        return fmean(self.targets.values()) if self.targets else None

    def summary(self, contender: str) -> Summary:
        """Return one contender's figures."""
        metric, trials = self.data.metric(), self.trials_of(contender)
        scores = list(final_scores(trials, metric).values())
        ends = [trial.last for trial in trials if trial.finished]
        timed = [trial for trial in trials if trial.seed in self.targets]
        arrivals = [trial.reaching(metric, self.targets[trial.seed]) for trial in timed]
        troubles = Counter(trial.status.value for trial in trials if not trial.finished)
        troubles["missed the target"] = arrivals.count(None) - sum(not t.finished for t in timed)
        remarks = [f"{what} in {n} of {len(trials)}" for what, n in troubles.items() if n]
        return Summary(
            self.data.name,
            contender,
            len(trials),
            score=fmean(scores) if scores else None,
            spread=stdev(scores) if len(scores) > 1 else None,
            seconds=_median(end.seconds for end in ends),
            passes=_median(end.passes for end in ends),
            target=self.mean_target,
            seconds_to_target=_median(point.seconds if point else math.inf for point in arrivals),
            passes_to_target=_median(point.passes if point else math.inf for point in arrivals),
            remarks=", ".join(remarks) if trials else "not run",
            notes=tuple(dict.fromkeys(trial.note for trial in trials if trial.note)),
        )

    def table(self) -> Table:
        """Return a table with a row for each contender."""
        rows = [self.summary(name) for name in self.contenders]
        columns = {
            "contender": [row.contender for row in rows],
            self.data.metric().label: [_score_cell(row) for row in rows],
            "whole fit": [duration(row.seconds) for row in rows],
            "passes": ["-" if row.passes is None else f"{row.passes:,.1f}" for row in rows],
        }
        if (target := self.mean_target) is not None:
            columns[f"time to {target:.4f}"] = [duration(row.seconds_to_target) for row in rows]
        if any(row.remarks for row in rows):
            columns["remarks"] = [row.remarks for row in rows]
        return Table(
            f"{self.data.label}: {self.data.description}",
            [list(columns), *zip(*columns.values(), strict=True)],
            "".join("l" if name in ("contender", "remarks") else "r" for name in columns),
            [f"{row.contender}: {note}" for row in rows for note in row.notes],
        )


def final_scores(trials: Iterable[Trial], metric: Metric) -> dict[int, float]:
    """Return, for each seed, the median final score of the trials that finished."""
    by_seed: dict[int, list[float]] = {}
    for trial in trials:
        if trial.finished:
            by_seed.setdefault(trial.seed, []).append(trial.last.scores[metric.name])
    return {seed: median(scores) for seed, scores in by_seed.items()}


def _median(values: Iterable[float | None]) -> float | None:
    if not (known := [value for value in values if value is not None]):
        return None
    # If just half of the trials reach a target, as a contender's own median is, their time counts.
    return median(known) if math.isfinite(median(known)) else median_low(known)


def _score_cell(row: Summary) -> str:
    spread = "" if row.spread is None else f" ± {row.spread:.4f}"
    return "-" if row.score is None else f"{row.score:.4f}{spread}"
