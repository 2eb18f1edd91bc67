"""Draws contenders' curves, with bands over their trials."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from hamsi._types import Doubles
from hamsi.experiments.records import Cost, Metric, Trial
from hamsi.experiments.summary import Race

# These are Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX"
DASHES = ("-", "--", ":", "-.")
MOST_MARKERS = 25
MOST_INSIDE_LEGEND = 3
WIDEST_LINEAR_SPAN = 15
WIDEST_SUBDIVIDED_SPAN = 2000
X_LABELS = {"seconds": "wall-clock seconds, set-up included", "passes": "passes over the data"}


@dataclass(frozen=True)
class Band:
    """The median curve of some trials, and the range of their scores along it."""

    x: Doubles
    middle: Doubles
    low: Doubles
    high: Doubles


def band_of(
    trials: Iterable[Trial], metric: Metric, x: Cost, best: Mapping[int, float] | None = None
) -> Band | None:
    """Combine the trials checkpoint by checkpoint. One that ends early keeps its last point.

    Given the `best` loss of each seed, the band shows the gap to that in place of the score.
    """
    curves = [
        [(cost, metric.loss(score) - best[trial.seed]) for cost, score in curve] if best else curve
        for trial in trials
        if trial.finished and (curve := trial.curve(metric, x))
    ]
    if not curves:
        return None
    length = median_low(map(len, curves))
    evened = [(curve + curve[-1:] * length)[: length - 1] + curve[-1:] for curve in curves]
    xs, ys = np.array(evened).transpose(2, 0, 1)
    return Band(np.median(xs, 0), np.median(ys, 0), ys.min(0), ys.max(0))


def draw_race(
    ax: Axes, race: Race, contenders: Collection[str], metric: Metric, x: Cost, *, gap: bool
) -> None:
    """Draw a band for each contender that has one. The others keep their colours unused."""
    losses = [(t.seed, metric.loss(s)) for t in race.trials for _, s in t.curve(metric, "seconds")]
    best = dict(sorted(losses, reverse=True)) if gap else None
    bands, first_line = {}, len(ax.lines)
    if gap:
        ax.set_yscale("log", nonpositive="mask")
    for number, name in enumerate(contenders):
        if band := band_of(race.trials_of(name), metric, x, best):
            bands[name] = band
            _draw_band(ax, band, number)
    if not bands:
        data = race.data.name
        raise ValueError(f"no finished trial on {data} has its {metric.label} against {x}")
    ax.set(xlabel=X_LABELS[x], ylabel=metric.label + (": gap to the best" if gap else ""))
    ax.set_title(race.data.label, loc="left", parse_math=False)
    labels, target = list(bands), race.mean_target
    if target is not None and metric == race.data.metric() and not gap:
        ax.axhline(target, color="0.4", ls="--", lw=0.8)
        labels.append(f"target {target:.4f}")
    _add_legend(ax, ax.lines[first_line:], labels)
    xs = np.concatenate([band.x for band in bands.values()])
    if (span := xs.max() / xs.min()) < WIDEST_LINEAR_SPAN:
        ax.set_xlim(left=0)
    else:
        ax.set_xscale("log")
        label_log_axis(ax.xaxis, span, (1, 2, 5))
    if not gap:
        _zoom(ax, bands.values(), metric)


def label_log_axis(axis: Axis, span: float, steps: Sequence[int]) -> None:
    """Write plain numbers at these steps of each decade, or at decades alone if they would crowd.

    `span` is the ratio of the greatest value to the least.
    """
    axis.set_major_locator(LogLocator(subs=(1,) if span > WIDEST_SUBDIVIDED_SPAN else steps))
    axis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())


def _draw_band(ax: Axes, band: Band, number: int) -> None:
    cycle, place = divmod(number, len(COLOURS))
    colour, marker, dashes = COLOURS[place], MARKERS[place], DASHES[cycle % len(DASHES)]
    marked = slice(None) if len(band.x) <= MOST_MARKERS else slice(-1, None)
    ax.plot(band.x, band.middle, color=colour, ls=dashes, marker=marker, ms=3.5, markevery=marked)
    if len(band.x) > 1:
        # A gap of zero has no place on a log scale, and would tear the band.
        shown = (band.low > 0) | (ax.get_yscale() != "log")
        ax.fill_between(band.x, band.low, band.high, shown, color=colour, alpha=0.18, lw=0)
    else:
        ax.vlines(band.x, band.low, band.high, color=colour, alpha=0.5)


def _add_legend(ax: Axes, lines: Sequence[Line2D], labels: Sequence[str]) -> None:
    legend = ax.legend(lines, labels, fontsize=9 if len(labels) < 15 else 6.5, frameon=False)
    if len(labels) > MOST_INSIDE_LEGEND:
        legend.set(loc="upper left", bbox_to_anchor=(1, 1))
    for text in legend.get_texts():
        text.set_parse_math(False)


def _zoom(ax: Axes, bands: Collection[Band], metric: Metric) -> None:
    """Cut off wild first epochs, which would flatten the part where contenders differ."""
    sign = metric.loss(1)
    losses = np.concatenate([sign * band.middle for band in bands])
    edges = np.concatenate([sign * np.r_[band.low, band.high] for band in bands])
    worst_end = max(max(sign * band.low[-1], sign * band.high[-1]) for band in bands)
    best = edges.min()
    reach = max(1.1 * (worst_end - best), 2.5 * (np.quantile(losses, 0.8) - best))
    if 0 < 1.5 * reach < edges.max() - best:
        ax.set_ylim(*sorted([sign * (best - 0.04 * reach), sign * (best + reach)]))
