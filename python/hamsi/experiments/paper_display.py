"""The table and the plot of the HAMSI paper's experiment."""

from itertools import product

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from hamsi._types import PathLike
from hamsi.experiments import paper
from hamsi.experiments.paper import METHODS, ORDERS, OUR_HAMSI, OUR_SGD, SCHEMES, Published
from hamsi.experiments.plots import COLOURS, X_LABELS, label_log_axis
from hamsi.experiments.records import Status, Trial
from hamsi.experiments.results import Results
from hamsi.io.tables import Table
from hamsi.training.plots import canvas

FIGURE_SIZE = (9.6, 4.4)
ORDER_DASHES: dict[paper.Order, str] = {"cyclic": "-", "random": "--"}
OUR_STYLES = {OUR_HAMSI: "black", OUR_SGD: "0.55"}
NOTED = Status.FAILED, Status.OUT_OF_TIME


def paper_table(results: Results, published: Published | None = None) -> Table:
    """Return the final training RMSE of each cell, with the published one in brackets."""
    trials = {trial.contender: trial for trial in results.finals()}
    rows = [["method", "order", *SCHEMES]]
    for method, order in product(METHODS, ORDERS):
        cells = [_cell(trials.get(paper.cell_name(method, order, scheme))) for scheme in SCHEMES]
        if published:
            theirs = published.rows[method, order]
            cells = [f"{cell} ({rmse:.4f})" for cell, rmse in zip(cells, theirs, strict=True)]
        rows.append([METHODS[method], order, *cells])
    # Both of ours share their work as strata-b does, which is the last column.
    gaps = [""] * len(SCHEMES)
    rows += [[name, *gaps, _cell(trials.get(name))] for name in (OUR_HAMSI, OUR_SGD)]

    data, rank = results.design.data[0], results.design.contenders[0].settings["rank"]
    notes = [f"Rank {rank}, on {results.machine}. Unclipped, over all {data.description}."]
    if published:
        notes.append(
            f"In brackets: the authors' figures after {published.seconds:g} s, from Birbil's "
            "lecture slides (github.com/sibirbil/VBYO), which state neither rank nor threads."
        )
    notes.append("The last two rows are not the paper's: our solvers on the same plain objective.")
    if any(map(_has_diverged, trials.values())):
        notes.append("The paper's steps are absolute, and too long for many other data sets.")
    notes += [f"{t.contender}: {t.note}" for t in trials.values() if t.status in NOTED]
    title = f"{data.label}: training RMSE after {results.design.budget}"
    return Table(title, rows, "ll" + "r" * len(SCHEMES), notes)


def plot_paper(results: Results, path: PathLike, published: Published | None = None) -> None:
    """Draw training RMSE against time, with a panel for each of the paper's methods."""
    trials = {trial.contender: trial for trial in results.finals() if not _has_diverged(trial)}
    figure = Figure(figsize=FIGURE_SIZE, layout="constrained")
    figure.suptitle(results.design.data[0].label, parse_math=False)
    panels = figure.subplots(1, len(METHODS), sharex=True, sharey=True)
    for method, panel in zip(METHODS, panels, strict=True):
        with canvas(None, panel) as ax:
            ax.set(xscale="log", yscale="log", xlabel=X_LABELS["seconds"])
            ax.set_title(f"{METHODS[method]} as published", loc="left")
            _draw_method(ax, method, trials, published)
    with canvas(path, panels[0]) as ax:
        ax.set_ylabel("training RMSE")
        lowest, highest = ax.get_ylim()
        label_log_axis(ax.yaxis, highest / lowest, (1, 2, 3, 5, 7))
        ax.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)


def _draw_method(
    ax: Axes, method: paper.Method, trials: dict[str, Trial], published: Published | None
) -> None:
    def curve(name: str) -> tuple[list[float], list[float]]:
        points = trials[name].checkpoints if name in trials else ()
        return [point.seconds for point in points], [point.scores["rmse"] for point in points]

    for order, (column, scheme) in product(ORDERS, enumerate(SCHEMES)):
        colour, label = COLOURS[column], scheme if order == "cyclic" else None
        seconds, errors = curve(paper.cell_name(method, order, scheme))
        ax.plot(seconds, errors, color=colour, ls=ORDER_DASHES[order], lw=1.1, label=label)
        if published:
            ax.plot(published.seconds, published.rows[method, order][column], "x", color=colour)
    for order, dashes in ORDER_DASHES.items():
        ax.plot([], [], color="0.3", ls=dashes, lw=1.1, label=f"{order} order")
    if published:
        ax.plot([], [], "x", color="0.3", label="authors' figures")
    for name, colour in OUR_STYLES.items():
        ax.plot(*curve(name), color=colour, lw=2.2, label=f"our {name}")


def _has_diverged(trial: Trial) -> bool:
    """Return whether the error is infinite or above the first, as after too long steps."""
    errors = [point.scores["rmse"] for point in trial.checkpoints]
    return trial.status is Status.DIVERGED or (trial.finished and errors[-1] > errors[0])


def _cell(trial: Trial | None) -> str:
    if trial is None:
        return "not run"
    if _has_diverged(trial):
        return Status.DIVERGED.value
    return f"{trial.last.scores['rmse']:.4f}" if trial.finished else trial.status.value
