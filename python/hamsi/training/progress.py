"""Shows a fit's progress on standard error."""

import sys
import time
from typing import TYPE_CHECKING

from hamsi.training.history import Record

if TYPE_CHECKING:
    import rich.progress

QUIET_SECONDS = 1.0


class Progress:
    """Prints each epoch if `verbose`. If that is None, long fits get a bar on a terminal."""

    def __init__(self, verbose: bool | None, metric: str, max_epochs: int | None) -> None:
        self._verbose = verbose
        self._metric = metric
        self._max_epochs = max_epochs
        self._wants_bar = verbose is None and sys.stderr is not None and sys.stderr.isatty()
        self._started = time.perf_counter()
        self._bar: rich.progress.Progress | None = None

    def show(self, record: Record) -> None:
        """Show one more epoch."""
        if self._verbose:
            print(self._describe(record), file=sys.stderr)
        elif self._wants_bar and time.perf_counter() - self._started >= QUIET_SECONDS:
            bar = self._bar = self._bar or self._open_bar()
            bar.update(bar.task_ids[0], completed=record.epoch, description=self._describe(record))

    def close(self) -> None:
        """Take the bar off the screen."""
        if self._bar is not None:
            self._bar.stop()

    def _describe(self, record: Record) -> str:
        text = f"epoch {record.epoch}  {record.seconds:.2f} s  training {self._metric} "
        text += f"{record.training_error:.4f}"
        if record.validation_error is not None:
            text += f"  validation {record.validation_error:.4f}"
        return text

    def _open_bar(self) -> "rich.progress.Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("", total=self._max_epochs)
        bar.start()
        return bar
