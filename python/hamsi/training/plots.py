"""Drawing with matplotlib."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hamsi._types import PathLike
from hamsi.io.atomic import replacing
from hamsi.training.history import Record

FIGURE_SIZE = (6.4, 4.0)


@contextmanager
def canvas(path: PathLike | None, ax: Axes | None = None) -> Iterator[Axes]:
    """Yield axes to draw on, and then write their figure to `path`, if there is one."""
    if ax is None and path is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=FIGURE_SIZE, layout="constrained").subplots()
    elif ax is None:
        ax = Figure(figsize=FIGURE_SIZE, layout="constrained").subplots()
    ax.grid(alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)
    yield ax
    figure = ax.figure.figure
    if path is not None:
        with replacing(path) as scratch:
            figure.savefig(scratch, format=Path(path).suffix[1:] or "png", dpi=150)


def draw_history(ax: Axes, history: Sequence[Record], metric: str, delivered_epoch: int) -> None:
    """Draw error against epoch."""
    checked = [record for record in history if record.validation_error is not None]
    # Beside validation errors, only training errors that were measured in the same way belong.
    shown = checked or history
    epochs = [record.epoch for record in shown]
    ax.plot(epochs, [record.training_error for record in shown], ".-", label="training")
    if checked:
        errors = [record.validation_error or 0.0 for record in checked]
        ax.plot(epochs, errors, ".-", label="validation")
    ax.axvline(
        delivered_epoch, color="0.3", ls="--", lw=1, label=f"delivered: epoch {delivered_epoch}"
    )
    ax.set(xlabel="epoch", ylabel=metric)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
