"""`hamsi demo`."""

from pathlib import Path

from hamsi.cli.bench import run_with_progress
from hamsi.io.outputs import check_outputs, check_plot_suffix

SEEDS = (0, 1, 2)
# SGD's step falls to zero at its last epoch, so a short fit beats the first part of a long one.
SGD_EPOCHS = (1, 2, 3, 4, 5, 7, 10, 14, 20)


def demo(
    file: Path | None = None,
    /,
    *,
    plot: Path = Path("hamsi-demo.png"),
    rank: int = 32,
    threads: int | None = None,
) -> None:
    """Race HAMSI against SGD, print a table, and plot test RMSE against wall-clock time.

    Args:
        file: Ratings, as text, Parquet or .npz. Without one, the race is on built-in synthetic
            ratings shaped like MovieLens 1M.
        plot: Where to write the plot: PNG, PDF or SVG.
        rank: The number of latent factors.
        threads: The default is every core that the process may use.
    """
    from hamsi import MatrixFactorization
    from hamsi.data.synthetic import synthetic_ratings
    from hamsi.experiments import Contender, Experiment, RatingsData

    check_outputs([plot], [file])
    check_plot_suffix(plot)
    data = RatingsData(
        synthetic_ratings() if file is None else file,
        "Synthetic ratings shaped like MovieLens 1M" if file is None else _name_of(file),
        split_seed=0,
        metrics=["rmse"],
        synthetic=file is None,
    )
    contenders = {
        "HAMSI": MatrixFactorization(rank, solver="hamsi"),
        "SGD": Contender(MatrixFactorization(rank, solver="sgd"), restarts=SGD_EPOCHS),
    }
    experiment = Experiment(data, contenders, seeds=SEEDS, target="worst", threads=threads)
    results = run_with_progress(experiment)
    if not any(trial.finished for trial in results.trials):
        raise ValueError(f"no fit finished: {results.trials[0].note}")

    print(results, end="\n\n")
    print(f"Rank {rank} and default settings, over {len(SEEDS)} seeds, with 10% held out to test.")
    print("Times are medians, from arrays in memory to a fitted model.")
    print("SGD needs its number of epochs in advance, so each of its points is a whole fit.")
    print(f"Machine: {results.machine}")
    results.plot(plot)
    print(f"Plot:    {plot}")
    if file is None:
        print("\nThese ratings are synthetic. For a race on your own: hamsi demo FILE")


def _name_of(file: Path) -> str:
    """Return the file's name with its folder, since so many data sets call their file ratings."""
    return str(Path(*file.parts[-2:]))
