"""`hamsi reproduce`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from hamsi.cli.messages import say
from hamsi.cli.reading import RatingsLayout
from hamsi.io.outputs import check_outputs, check_plot_suffix
from hamsi.io.tables import Style

if TYPE_CHECKING:
    from hamsi.experiments import Experiment, Results

MOVIELENS_SIZES = ("1m", "10m", "20m")


def reproduce(
    data: Path,
    /,
    *,
    seconds: float | None = None,
    rank: int = 50,
    threads: int | None = None,
    seed: int = 0,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    resume: bool = True,
    stop_after: int | None = None,
    table: Style = "text",
    plot: Path = Path("hamsi-paper.png"),
    layout: RatingsLayout = RatingsLayout(),
) -> None:
    """Run the HAMSI paper's table of methods, orders and schemes, and draw its plot.

    The paper's 20 cells are followed by our default HAMSI and tuned SGD. All are scored by their
    training RMSE. On MovieLens 1M, 10M and 20M, the published figures are shown too.

    Args:
        data: A file of ratings, or 1m, 10m or 20m to fetch that MovieLens set.
        seconds: The time for each cell. The default is the paper's 25, 250 or 500, by size.
        rank: The number of latent factors.
        threads: The default is every core that the process may use.
        seed: Seeds the starting point, which the paper's cells share, and the random orders.
        output: A JSON file for the results, which is saved after every cell.
        resume: Keep the cells that the output file already has, and run only the others.
        stop_after: Run only this many new cells. The same command then goes on from there.
        table: The table's format.
        plot: Where to write the plot: PNG, PDF or SVG.
    """
    from hamsi._checks import check_count
    from hamsi.datasets import movielens
    from hamsi.experiments.paper import paper_experiment, published_for
    from hamsi.experiments.paper_display import paper_table, plot_paper

    if stop_after is not None:
        check_count("--stop-after", stop_after)
        if output is None:
            raise ValueError("--stop-after needs --output, to keep the cells that have run")
    check_plot_suffix(plot)
    check_outputs([output, plot], [data])
    size = str(data).lower()
    is_size = size in MOVIELENS_SIZES and not data.exists()
    ratings = movielens(size) if is_size else layout.read_ratings(data)
    published = published_for(ratings)
    name = published.name if published else data.name
    experiment = paper_experiment(
        ratings, name, rank=rank, seconds=seconds, threads=threads, seed=seed
    )
    say(f"{name}: {experiment.size} cells of {experiment.design.budget}")

    results = _run(experiment, output, resume, stop_after)
    if all(trial.status == "failed" for trial in results.trials):
        raise ValueError(f"no cell ran: {results.trials[0].note}")
    print(paper_table(results, published).render(table))
    plot_paper(results, plot, published)
    say(f"wrote {plot}")


class _EnoughCells(Exception):
    """Ends a run between two cells."""


def _run(
    experiment: "Experiment", output: Path | None, resume: bool, stop_after: int | None
) -> "Results":
    stages: list[Results] = []

    def on_trial(results: "Results") -> None:
        stages.append(results)
        say(f"cell {len(results.trials)} of {experiment.size}: {results.trials[-1].contender}")
        if len(stages) == stop_after:
            raise _EnoughCells

    with suppress(_EnoughCells):
        return experiment.run(output, resume=resume, on_trial=on_trial)
    return stages[-1]
