"""Each contender's figures over its seeds and repeats."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median, median_low, stdev

from hamsi.experiments.records import WORST, DataFacts, Metric, Target, Trial


@dataclass(frozen=True)
class Summary:
    """One contender on one data set. A figure is None if no trial gives it.

    Attributes:
        trials: How many ran, searches aside.
        score, spread: The mean and the standard deviation, over seeds, of the main metric's final
            value. Each seed counts with the median of its repeats.
        seconds, passes: The medians for a whole fit.
        target: The mean target over seeds.
        seconds_to_target, passes_to_target: The medians at the first checkpoint that is as good
            as the target. A trial without one counts as infinity.
        remarks: How many trials failed, diverged or missed the target.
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


def final_scores(trials: Iterable[Trial], metric: Metric) -> dict[int, float]:
    """For each seed, the median final score of the trials that finished."""
    by_seed: dict[int, list[float]] = {}
    for trial in trials:
        if trial.finished:
            by_seed.setdefault(trial.seed, []).append(trial.last.scores[metric.name])
    return {seed: median(scores) for seed, scores in by_seed.items()}


def targets_by_seed(
    target: Target | None, trials: Sequence[Trial], metric: Metric
) -> dict[int, float]:
    """The score to reach on each seed, given all the final trials on one data set."""
    if target is None:
        return {}
    if not isinstance(target, str):
        return {trial.seed: target for trial in trials}
    named = [trial for trial in trials if trial.contender == target]
    if named or target != WORST:
        return final_scores(named, metric)
    ends = [(trial.seed, trial.last.scores[metric.name]) for trial in trials if trial.finished]
    return dict(sorted(ends, key=lambda end: metric.loss(end[1])))


def summarize(
    data: DataFacts, contender: str, trials: Sequence[Trial], targets: dict[int, float]
) -> Summary:
    """The summary of one contender's final trials on one data set."""
    metric = data.metric()
    scores = list(final_scores(trials, metric).values())
    ends = [trial.last for trial in trials if trial.finished]
    timed = [trial for trial in trials if trial.seed in targets]
    arrivals = [trial.reaching(metric, targets[trial.seed]) for trial in timed]
    troubles = Counter(trial.status.value for trial in trials if not trial.finished)
    troubles["missed the target"] = sum(
        trial.finished and not arrival for trial, arrival in zip(timed, arrivals, strict=True)
    )
    remarks = [f"{what} in {count} of {len(trials)}" for what, count in troubles.items() if count]
    return Summary(
        data.name,
        contender,
        len(trials),
        score=fmean(scores) if scores else None,
        spread=stdev(scores) if len(scores) > 1 else None,
        seconds=_median(end.seconds for end in ends),
        passes=_median(end.passes for end in ends),
        target=fmean(targets.values()) if targets else None,
        seconds_to_target=_median(point.seconds if point else math.inf for point in arrivals),
        passes_to_target=_median(point.passes if point else math.inf for point in arrivals),
        remarks=", ".join(remarks) if trials else "not run",
        notes=tuple(dict.fromkeys(trial.note for trial in trials if trial.note)),
    )


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    # If just half of the trials reach a target, as a contender's own median is, their time counts.
    return median(known) if math.isfinite(median(known)) else median_low(known)
