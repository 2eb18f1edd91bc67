"""`hamsi bench`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from hamsi.cli.messages import say
from hamsi.io.outputs import check_outputs, check_plot_suffix
from hamsi.io.tables import Style

if TYPE_CHECKING:
    from hamsi.experiments import Experiment, Results


def bench(
    spec: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    resume: bool = True,
    repeats: int | None = None,
    table: Style = "text",
    plot: Path | None = None,
    html: Path | None = None,
) -> None:
    """Run the experiment in a TOML file, and print its table.

    A contender that fails is reported in the table, and the exit code is still 0.

    Args:
        spec: The experiment: its data sets, contenders, seeds and budget.
        output: A JSON file for the results, which is saved after every trial.
        resume: Keep the trials that the output file already has, and run only the others.
        repeats: Fits for each seed, in place of the number in the TOML file.
        table: The table's format.
        plot: Where to draw the first data set's scores against time: PNG, PDF or SVG.
        html: Where to write a report with the tables, plots and settings.
    """
    from hamsi.experiments import read_spec

    check_plot_suffix(plot)
    experiment = read_spec(spec, **({} if repeats is None else {"repeats": repeats}))
    files = [file for data in experiment.data for file in data.files]
    check_outputs([output, plot, html], [spec, *files])

    results = run_with_progress(experiment, output, resume)
    print(results.to_text(table))
    if html is not None:
        results.to_html(html, title=spec.stem)
    if plot is not None:
        results.plot(plot, data=experiment.design.data[0].name)


def run_with_progress(
    experiment: "Experiment", output: Path | None = None, resume: bool = True
) -> "Results":
    """Run an experiment, with a progress bar if standard error is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    console, new_trials = Console(stderr=True), 0
    bar = Progress(
        "trials",
        BarColumn(),
        MofNCompleteColumn(),
        console=console,
        auto_refresh=False,  # Its thread would take time from the contenders.
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=experiment.size)

    def advance(so_far: "Results") -> None:
        nonlocal new_trials
        new_trials += 1
        bar.update(task, completed=len(so_far.trials), refresh=True)

    with bar:
        results = experiment.run(output, resume=resume, on_trial=advance)
    total = len(results.trials)
    if kept := total - new_trials:
        say(f"{kept} of {total} trials come from {output}; --no-resume runs them again")
    return results
