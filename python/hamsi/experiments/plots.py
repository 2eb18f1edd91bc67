"""Draws contenders' curves, with bands over their trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from statistics import median_low
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import NDArray

from hamsi.experiments.records import DataFacts, Metric, Trial

Abscissa = Literal["seconds", "passes"]

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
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

    x: NDArray[np.float64]
    middle: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def band_of(trials: Sequence[Trial], metric: Metric, x: Abscissa) -> Band | None:
    """Combine the trials checkpoint by checkpoint. One that ends early keeps its last point."""
    curves = [
        [
            (getattr(point, x), point.scores[metric.name])
            for point in trial.checkpoints
            if getattr(point, x) and metric.name in point.scores
        ]
        for trial in trials
        if trial.finished
    ]
    if not (curves := [curve for curve in curves if curve]):
        return None
    length = median_low(map(len, curves))
    evened = [(curve + curve[-1:] * length)[: length - 1] + curve[-1:] for curve in curves]
    xs, ys = np.array(evened).transpose(2, 0, 1)
    return Band(np.median(xs, 0), np.median(ys, 0), ys.min(0), ys.max(0))


def gaps_to_best(trials: Sequence[Trial], metric: Metric) -> list[Trial]:
    """The trials, with each score replaced by its distance from the best on the same seed."""
    name, best = metric.name, dict[int, float]()
    for trial in trials:
        for point in trial.checkpoints:
            if name in point.scores:
                best[trial.seed] = min(
                    best.get(trial.seed, np.inf), metric.loss(point.scores[name])
                )
    return [
        replace(
            trial,
            checkpoints=tuple(
                replace(point, scores={name: metric.loss(point.scores[name]) - best[trial.seed]})
                for point in trial.checkpoints
                if name in point.scores
            ),
        )
        for trial in trials
        if any(name in point.scores for point in trial.checkpoints)
    ]


def draw_curves(
    ax: Axes,
    data: DataFacts,
    trials: Sequence[Trial],
    contenders: Sequence[str],
    *,
    metric: Metric,
    x: Abscissa,
    gap: bool,
    target: float | None,
) -> None:
    """Draw a band for each contender that has one. The others keep their colours unused."""
    shown = gaps_to_best(trials, metric) if gap else trials
    bands = {
        name: band_of([trial for trial in shown if trial.contender == name], metric, x)
        for name in contenders
    }
    drawn = {name: band for name, band in bands.items() if band is not None}
    if not drawn:
        raise ValueError(f"no finished trial on {data.name} has its {metric.label} against {x}")
    ax.set(xlabel=X_LABELS[x], ylabel=metric.label)
    ax.set_title(data.label, loc="left", parse_math=False)
    if gap:
        ax.set_yscale("log", nonpositive="mask")
        ax.set_ylabel(f"{metric.label}: gap to the best")
    earlier = len(ax.lines)
    styles = zip(bands.values(), cycle(COLOURS), cycle(MARKERS))
    for number, (band, colour, marker) in enumerate(styles):
        if band is not None:
            _draw_band(ax, band, colour, marker, DASHES[number // len(COLOURS) % len(DASHES)])
    labels = list(drawn)
    if target is not None and metric == data.metric() and not gap:
        ax.axhline(target, color="0.4", ls="--", lw=0.8)
        labels.append(f"target {target:.4f}")
    _add_legend(ax, ax.lines[earlier:], labels)
    _scale_abscissa(ax, np.concatenate([band.x for band in drawn.values()]))
    if not gap:
        _zoom(ax, drawn, metric)


def label_log_axis(axis: Axis, span: float, steps: Sequence[int]) -> None:
    """Plain numbers at these steps of each decade, or at decades alone if they would crowd.

    `span` is the ratio of the greatest value to the least.
    """
    axis.set_major_locator(LogLocator(subs=(1,) if span > WIDEST_SUBDIVIDED_SPAN else steps))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _draw_band(ax: Axes, band: Band, colour: str, marker: str, dashes: str) -> None:
    marked = slice(None) if len(band.x) <= MOST_MARKERS else slice(-1, None)
    ax.plot(band.x, band.middle, color=colour, ls=dashes, marker=marker, ms=3.5, markevery=marked)
    if len(band.x) > 1:
        # A gap of zero has no place on a log scale, and would tear the band.
        shown = (band.low > 0) | (ax.get_yscale() != "log")
        ax.fill_between(band.x, band.low, band.high, shown, color=colour, alpha=0.18, lw=0)
    else:
        ax.vlines(band.x, band.low, band.high, color=colour, alpha=0.5)


def _add_legend(ax: Axes, lines: Sequence[Line2D], labels: Sequence[str]) -> None:
    if len(labels) > MOST_INSIDE_LEGEND:
        size = 9 if len(labels) < 15 else 6.5
        legend = ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize=size)
    else:
        legend = ax.legend(lines, labels, fontsize=9)
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _scale_abscissa(ax: Axes, xs: NDArray[np.float64]) -> None:
    """Logarithmic, unless the points are close enough to be seen from zero."""
    span = xs.max() / xs.min()
    if span < WIDEST_LINEAR_SPAN:
        ax.set_xlim(left=0)
        return
    ax.set_xscale("log")
    label_log_axis(ax.xaxis, span, (1, 2, 5))


def _zoom(ax: Axes, bands: Mapping[str, Band], metric: Metric) -> None:
    """Cut off wild first epochs, which would flatten the part where contenders differ."""
    sign = metric.loss(1)
    losses = np.concatenate([sign * band.middle for band in bands.values()])
    edges = np.concatenate([sign * np.r_[band.low, band.high] for band in bands.values()])
    worst_end = max(max(sign * band.low[-1], sign * band.high[-1]) for band in bands.values())
    best = edges.min()
    reach = max(1.1 * (worst_end - best), 2.5 * (np.quantile(losses, 0.8) - best))
    if 0 < 1.5 * reach < edges.max() - best:
        low, high = sorted([sign * (best - 0.04 * reach), sign * (best + reach)])
        ax.set_ylim(low, high)
