"""How much a contender's score and cost changed between two runs, and how sure that is.

Trials are paired by seed, since a seed's split moves a score far more than most changes do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev

from scipy.special import stdtrit

from hamsi.experiments.records import Cost, Metric, Trial

# Costs are measured to a score this much worse than the final one, since a curve ends too flat.
TARGET_SLACK = 0.005
# A fit whose threads waited for a core for more than this share of its time met a busy machine.
MOST_WAITING = 0.05
FEWEST_CALM_SEEDS = 2
FEWEST_UNREPEATED_SEEDS = 3

# For each seed, these are the old trials and the new ones, all finished.
Pairs = Sequence[tuple[Sequence[Trial], Sequence[Trial]]]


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
    """Return the mean change in the final score, with its 95% interval over the seeds."""
    olds, news = (
        [median(trial.last.scores[metric.name] for trial in pair[side]) for pair in pairs]
        for side in (0, 1)
    )
    scale = fmean(map(abs, olds)) or 1.0
    steps = [metric.loss(new - old) / scale for old, new in zip(olds, news, strict=True)]
    count, mean = len(steps), fmean(steps)
    reach = stdtrit(count - 1, 0.975) * stdev(steps) / math.sqrt(count) if count > 1 else 0.0
    return Change(fmean(olds), fmean(news), mean, mean - float(reach), mean + float(reach))


def cost_change(pairs: Pairs, metric: Metric, cost: Cost) -> Change | None:
    """Return the change in the cost of nearing each seed's worst final score, if it was counted."""
    seeds = []
    for old, new in pairs:
        if not all(getattr(point, cost) for trial in (*old, *new) for point in trial.checkpoints):
            return None
        worst = max(metric.loss(trial.last.scores[metric.name]) for trial in (*old, *new))
        goal = worst + TARGET_SLACK * abs(worst)
        seeds.append([_least_cost(side, metric, goal, cost) for side in (old, new)])
    calm = [pair for pair in seeds if all(math.isfinite(doubt) for _, doubt in pair)]
    if len(calm) >= FEWEST_CALM_SEEDS:
        seeds = calm

    ratios = [new / old for (old, _), (new, _) in seeds]
    low = median(new / doubt / old for (old, _), (new, doubt) in seeds)
    high = median(new / old * doubt for (old, doubt), (new, _) in seeds)
    if cost == "seconds" and any(len(side) == 1 for pair in pairs for side in pair):
        # Without repeats, only the seeds' agreement shows the noise.
        enough = len(ratios) >= FEWEST_UNREPEATED_SEEDS
        low, high = (min(low, *ratios), max(high, *ratios)) if enough else (0.0, math.inf)
    before, after = (median(pair[side][0] for pair in seeds) for side in (0, 1))
    return Change(before, after, median(ratios) - 1, low - 1, high - 1)


def _least_cost(
    trials: Sequence[Trial], metric: Metric, goal: float, cost: Cost
) -> tuple[float, float]:
    """Return the least cost among some repeats, and the factor by which the true one may be less.

    A busy machine only ever adds time, so the fastest repeat is the truest. It is trusted as far
    as the next fastest agrees with it, and not at all if it had to wait for a core.
    """
    ranked = sorted(_cost_to(trial, metric, goal, cost) for trial in trials)
    least, waited = ranked[0]
    if cost == "seconds" and waited > MOST_WAITING * least:
        return least, math.inf
    return least, ranked[:2][-1][0] / least


def _cost_to(trial: Trial, metric: Metric, goal: float, cost: Cost) -> tuple[float, float]:
    """Return the cost of reaching a loss, and the seconds of waiting by then.

    The cost is interpolated, so that missing the goal by a hair does not cost a whole epoch.
    """
    curve = [(spent, metric.loss(score)) for spent, score in trial.curve(metric, cost)]
    at = next(index for index, (_, loss) in enumerate(curve) if loss <= goal)
    spent, loss = curve[at]
    if at > 0:
        spent_before, loss_before = curve[at - 1]
        spent -= (goal - loss) / (loss_before - loss) * (spent - spent_before)
    return spent, trial.checkpoints[at].waited
