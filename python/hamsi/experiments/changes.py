"""How much a contender's score and cost changed between two runs, and how sure that is.

Trials are paired by seed, since a seed's split moves a score far more than most changes do.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev

from scipy.special import stdtrit

from hamsi.experiments.records import Metric, Trial
from hamsi.experiments.summary import final_scores

# A fit whose threads waited for a core for more than this share of its time met a busy machine.
MOST_WAITING = 0.05
FEWEST_CALM_SEEDS = 2
FEWEST_UNREPEATED_SEEDS = 3

# For each seed, the old trials and the new.
Pairs = Mapping[int, tuple[Sequence[Trial], Sequence[Trial]]]


@dataclass(frozen=True)
class Change:
    """A figure before and after.

    Attributes:
        worsening: The change as a fraction of the old figure. Above 0 is worse.
        low, high: The range of worsenings that the noise allows.
    """

    old: float
    new: float
    worsening: float
    low: float
    high: float


def score_change(pairs: Pairs, metric: Metric) -> Change:
    """The mean change in the final score, with its 95% interval over the seeds."""
    olds, news = (
        [final_scores(pair[side], metric)[seed] for seed, pair in pairs.items()] for side in (0, 1)
    )
    scale = fmean(map(abs, olds)) or 1.0
    steps = [metric.loss(new - old) / scale for old, new in zip(olds, news, strict=True)]
    count, mean = len(steps), fmean(steps)
    reach = stdtrit(count - 1, 0.975) * stdev(steps) / math.sqrt(count) if count > 1 else 0.0
    return Change(fmean(olds), fmean(news), mean, mean - float(reach), mean + float(reach))


def cost_change(pairs: Pairs, metric: Metric, cost: str, slack: float) -> Change | None:
    """The change in the "seconds" or "passes" to a score that both runs reach, if they count it.

    That score is the worst final one on each seed, eased by the fraction `slack`, because a curve
    is too flat at its end to be timed there.
    """
    seeds = []
    for old, new in pairs.values():
        worst = max(metric.loss(trial.last.scores[metric.name]) for trial in (*old, *new))
        goal = worst + slack * abs(worst)
        if not all(getattr(p, cost) for trial in (*old, *new) for p in trial.checkpoints):
            return None
        seeds.append([_least_cost(side, metric, goal, cost) for side in (old, new)])
    calm = [pair for pair in seeds if all(math.isfinite(side.doubt) for side in pair)]
    if len(calm) >= FEWEST_CALM_SEEDS:
        seeds = calm

    ratios = [new.cost / old.cost for old, new in seeds]
    low = median(new.cost / new.doubt / old.cost for old, new in seeds)
    high = median(new.cost / old.cost * old.doubt for old, new in seeds)
    if cost == "seconds" and any(len(side) == 1 for pair in pairs.values() for side in pair):
        # Without repeats, only the seeds' agreement shows the noise.
        enough = len(ratios) >= FEWEST_UNREPEATED_SEEDS
        low, high = (min(low, *ratios), max(high, *ratios)) if enough else (0.0, math.inf)
    before, after = (median(pair[side].cost for pair in seeds) for side in (0, 1))
    return Change(before, after, median(ratios) - 1, low - 1, high - 1)


@dataclass(frozen=True)
class _Least:
    """The least cost among some repeats. The true one may be less, by the factor `doubt`."""

    cost: float
    doubt: float


def _least_cost(trials: Sequence[Trial], metric: Metric, goal: float, cost: str) -> _Least:
    """A busy machine only ever adds time, so the fastest repeat is the truest.

    It is trusted as far as the next fastest agrees with it, and not at all if it had to wait.
    """
    ranked = sorted(_cost_to(trial, metric, goal, cost) for trial in trials)
    least, waited = ranked[0]
    if cost == "seconds" and waited > MOST_WAITING * least:
        return _Least(least, math.inf)
    return _Least(least, ranked[:2][-1][0] / least)


def _cost_to(trial: Trial, metric: Metric, goal: float, cost: str) -> tuple[float, float]:
    """The cost, and the seconds of waiting by then.

    It is interpolated, so that missing the goal by a hair does not cost a whole epoch.
    """
    losses = [metric.loss(point.scores[metric.name]) for point in trial.checkpoints]
    costs: list[float] = [getattr(point, cost) for point in trial.checkpoints]
    at = next(index for index, loss in enumerate(losses) if loss <= goal)
    waited = trial.checkpoints[at].waited
    if at == 0:
        return costs[0], waited
    spare = (goal - losses[at]) / (losses[at - 1] - losses[at])
    return costs[at] - spare * (costs[at] - costs[at - 1]), waited
