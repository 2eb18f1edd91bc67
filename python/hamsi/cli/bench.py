"""`hamsi bench`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from hamsi.io.outputs import check_outputs, check_plot_suffix


def bench(
    spec: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    resume: bool = True,
    repeats: int | None = None,
    table: Literal["text", "markdown", "latex"] = "text",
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
    from hamsi.experiments.progress import ProgressBar

    check_plot_suffix(plot)
    experiment = read_spec(spec, **({} if repeats is None else {"repeats": repeats}))
    files = [file for data in experiment.data for file in data.files]
    check_outputs([output, plot, html], [spec, *files])

    with ProgressBar(experiment.size) as progress:
        results = experiment.run(output, resume=resume, on_trial=progress)
    if kept := len(results.trials) - progress.new_trials:
        message = f"{kept} of {len(results.trials)} trials come from {output}"
        print(f"hamsi: {message}; --no-resume runs them again", file=sys.stderr)

    styles = {"text": results.to_text, "markdown": results.to_markdown, "latex": results.to_latex}
    print(styles[table]())
    if html is not None:
        results.to_html(html, title=spec.stem)
    if plot is not None:
        results.plot(plot, data=experiment.design.data[0].name)
