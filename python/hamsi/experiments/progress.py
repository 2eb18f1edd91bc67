"""Shows an experiment's progress on standard error."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from hamsi.experiments.results import Results


class ProgressBar:
    """A context manager and an `on_trial` that moves a bar, if standard error is a terminal.

    Attributes:
        new_trials: How many trials have run, as opposed to being resumed.
    """

    def __init__(self, trials: int) -> None:
        console = Console(stderr=True)
        self.new_trials = 0
        self._bar = Progress(
            "trials",
            BarColumn(),
            MofNCompleteColumn(),
            console=console,
            auto_refresh=False,  # Its thread would take time from the contenders.
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=trials)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def __call__(self, results: Results) -> None:
        """Show one more trial."""
        self.new_trials += 1
        self._bar.update(self._task, completed=len(results.trials), refresh=True)
