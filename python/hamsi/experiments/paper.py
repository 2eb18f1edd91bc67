"""The experiment of the HAMSI paper, and the figures that its authors published."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from hamsi.data.ratings import Ratings
from hamsi.experiments.contenders import Contender
from hamsi.experiments.data import Model
from hamsi.experiments.data.ratings import RatingsData
from hamsi.experiments.experiment import Experiment
from hamsi.experiments.task import Task
from hamsi.recommenders.factorization.estimator import MatrixFactorization
from hamsi.solvers import Sgd
from hamsi.solvers.interface import Scheme

Method = Literal["hamsi", "mb-gd"]
Order = Literal["cyclic", "random"]

METHODS: dict[Method, str] = {"hamsi": "HAMSI", "mb-gd": "mb-GD"}
ORDERS: tuple[Order, ...] = ("cyclic", "random")
SCHEMES: tuple[Scheme, ...] = ("hogwild", "color", "color-b", "strata", "strata-b")
OUR_HAMSI, OUR_SGD = "default HAMSI", "tuned SGD"

SGD_STEPS = (0.005, 0.01, 0.02, 0.04, 0.08)
PILOT_SHARE = 0.1
# SGD's step falls to zero at its last epoch, which should come just before the deadline.
HORIZON_SHARE = 0.95


@dataclass(frozen=True)
class Published:
    """One data set's final errors in Birbil's lecture slides (github.com/sibirbil/VBYO).

    Attributes:
        counts: The numbers of its ratings, users and items.
        rows: For each method and order, an RMSE for each of `SCHEMES`.
    """

    name: str
    counts: tuple[int, int, int]
    seconds: float
    rows: dict[tuple[Method, Order], tuple[float, ...]]


PUBLISHED = (
    Published(
        "MovieLens 1M",
        (1_000_209, 6_040, 3_706),
        25,
        {
            ("hamsi", "cyclic"): (0.6901, 0.6955, 0.7102, 0.6133, 0.6022),
            ("hamsi", "random"): (0.6900, 0.7987, 0.8017, 0.6088, 0.5994),
            ("mb-gd", "cyclic"): (3.1074, 3.1061, 3.0845, 2.5315, 2.4588),
            ("mb-gd", "random"): (3.1433, 3.1470, 3.1003, 2.5325, 2.4650),
        },
    ),
    Published(
        "MovieLens 10M",
        (10_000_054, 69_878, 10_677),
        250,
        {
            ("hamsi", "cyclic"): (0.9279, 1.0181, 0.8941, 0.8923, 0.8643),
            ("hamsi", "random"): (0.9207, 1.1357, 1.1229, 0.8988, 0.8652),
            ("mb-gd", "cyclic"): (4.3167, 4.2676, 4.2617, 4.0029, 3.4088),
            ("mb-gd", "random"): (4.3009, 4.2863, 4.2801, 4.0035, 3.4094),
        },
    ),
    Published(
        "MovieLens 20M",
        (20_000_263, 138_493, 26_744),
        500,
        {
            ("hamsi", "cyclic"): (1.0170, 1.1117, 0.9521, 1.0113, 0.9042),
            ("hamsi", "random"): (1.0112, 1.2944, 1.2220, 1.0231, 0.9035),
            ("mb-gd", "cyclic"): (4.8655, 4.8051, 4.8000, 4.8093, 3.8890),
            ("mb-gd", "random"): (4.8641, 4.8279, 4.8142, 4.8091, 3.8975),
        },
    ),
)


def published_for(ratings: Ratings) -> Published | None:
    """Return the figures of the MovieLens set with these ratings' counts, if there is one."""
    counts = len(ratings), len(ratings.user_ids), len(ratings.item_ids)
    return next((each for each in PUBLISHED if each.counts == counts), None)


def seconds_for(rating_count: int) -> float:
    """Return the paper's time for a cell, on its data set that is nearest in size."""
    return min(PUBLISHED, key=lambda each: abs(each.counts[0] - rating_count)).seconds


def cell_name(method: Method, order: Order, scheme: Scheme) -> str:
    """Return the name of a cell's contender."""
    return f"{METHODS[method]}, {order}, {scheme}"


def paper_experiment(
    ratings: Ratings,
    name: str = "ratings",
    *,
    rank: int = 50,
    seconds: float | None = None,
    threads: int | None = None,
    seed: int = 0,
) -> Experiment:
    """Return a race of the paper's 20 cells, our default HAMSI and tuned SGD on one objective.

    Each is scored by its unclipped RMSE on all the ratings, which it is also fitted to.
    """
    contenders: dict[str, Model] = {
        cell_name(method, order, scheme): MatrixFactorization.published(
            rank, method, scheme=scheme, order=order, time_limit=None
        )
        for method, order, scheme in product(METHODS, ORDERS, SCHEMES)
    }
    contenders[OUR_HAMSI] = _plain_model(rank)
    contenders[OUR_SGD] = Contender(tuned_sgd, settings={"rank": rank})
    return Experiment(
        RatingsData(ratings, name, test=None, clip=False, metrics=["rmse"]),
        contenders,
        seeds=[seed],
        seconds=seconds_for(len(ratings)) if seconds is None else seconds,
        threads=threads,
    )


def tuned_sgd(task: Task, rank: int) -> Model:
    """Fit by SGD whose step falls to zero over the budget, from the best of `SGD_STEPS`.

    Short pilot fits, off the clock, choose the step. `Contender.grid` would choose it on
    validation data, which rewards the step that fits the training ratings least.
    """
    seconds = task.budget.seconds or 0.0
    with task.paused():
        ratings = Ratings(task.X[:, 0], task.X[:, 1], task.y, task.weights)

        def pilot(step: float, epochs: int) -> MatrixFactorization:
            shared = {"n_jobs": task.threads, "random_state": task.seed, "max_epochs": epochs}
            return _plain_model(rank, solver=Sgd(step=step), **shared).fit(ratings)

        def epochs_in(limit: float, like: MatrixFactorization) -> int:
            last = like.report_.history[-1]
            return max(1, int((limit - like.report_.setup_seconds) * last.epoch / last.seconds))

        epochs = epochs_in(PILOT_SHARE * seconds, like=pilot(min(SGD_STEPS), 3))
        pilots = {step: pilot(step, epochs) for step in SGD_STEPS}
        best = min(pilots, key=lambda step: pilots[step].report_.history[-1].training_error)
        horizon = epochs_in(HORIZON_SHARE * seconds, like=pilots[best])
    return Contender(_plain_model(rank, solver=Sgd(step=best), max_epochs=horizon)).fit(task, {})


def _plain_model(rank: int, **settings: Any) -> MatrixFactorization:
    """Return a model with the paper's objective, our own start and no test of convergence."""
    return MatrixFactorization(rank, penalty=0.0, biases=False, tol=0.0, verbose=False, **settings)
