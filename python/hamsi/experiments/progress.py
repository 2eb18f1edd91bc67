"""Shows an experiment's progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from hamsi.experiments.results import Results


@contextmanager
def progress_bar(trials: int) -> Iterator[Callable[[Results], None]]:
    """Yield an `on_trial` that moves a bar, if standard error is a terminal."""
    console = Console(stderr=True)
    with Progress(
        "trials",
        BarColumn(),
        MofNCompleteColumn(),
        console=console,
        auto_refresh=False,  # Its thread would take time from the contenders.
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=trials)
        yield lambda results: bar.update(task, completed=len(results.trials), refresh=True)
