"""Factorization on shapes of ratings that nothing was tuned to, each beside its best peer.

Usage: python benchmarks/rating_shapes.py [SECTION ...]
All the ratings are synthetic. docs/benchmarks.md gives the method.
"""

import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from claims import Claim, Section, show
from peers.bare_numpy import predict_rows
from peers.child import in_child
from peers.factors import FactorModel, Rows
from peers.libmf import train as train_libmf
from scipy.sparse import csr_matrix
from shaped_ratings import Shape
from timing import PAUSE_SECONDS, ROUNDS, medians, seconds_of, speed_up

import hamsi
from hamsi import MatrixFactorization, Ratings
from hamsi._native import LEVEL
from hamsi.experiments.machine import this_machine
from hamsi.io.tables import duration

LIBMF_L2 = (0.03, 0.06, 0.12)
LIBMF_EPOCHS = 10
OUR_EPOCHS = (1, 2, 3, 4, 5, 6, 8, 10, 14, 20)
USUAL = Shape(12_000, 5_000, 2_000_000)
TOP = 10
# The least that a command which reads a table could do.
BARE_START = (
    "import gc; gc.disable(); import cyclopts, duckdb, numpy, safetensors.numpy; "
    "duckdb.connect(); gc.freeze()"
)


@dataclass(frozen=True)
class Case:
    """Ratings of some shape, of which a tenth test, and how both sides are to fit them."""

    shape: Shape
    rank: int = 32
    threads: int = 2

    def __str__(self) -> str:
        busiest = f", {self.shape.busiest:.0%} by one user" * bool(self.shape.busiest)
        return f"{self.shape}{busiest}, rank {self.rank}, {self.threads} threads, {LEVEL}"

    @cached_property
    def parts(self) -> tuple[Any, Any, Any, Any]:
        """The training pairs and ratings, and the test ones."""
        pairs, values = self.shape.draw()
        cut = len(values) * 9 // 10
        return pairs[:cut], values[:cut], pairs[cut:], values[cut:]

    @cached_property
    def ratings(self) -> Ratings:
        """The training ratings."""
        pairs, values, *_ = self.parts
        return Ratings(pairs[:, 0], pairs[:, 1], values)

    def rmse(self, model: Any) -> float:
        """On the test ratings."""
        *_, pairs, values = self.parts
        return math.sqrt(np.mean((model.predict(pairs).clip(0.5, 5) - values) ** 2))

    def ours(self, seed: int = 0, **settings: Any) -> tuple[float, float]:
        """The seconds and test RMSE of a whole fit."""
        model = MatrixFactorization(self.rank, n_jobs=self.threads, random_state=seed, **settings)
        return seconds_of(partial(model.fit, *self.parts[:2])), self.rmse(model)

    def libmf(self, l2: float) -> tuple[float, float]:
        """The same for LIBMF, which is charged only for its training call."""
        ratings = self.ratings
        rows = Rows(ratings.user_column.codes, ratings.item_column.codes, ratings.values)
        bins = max(8 if len(ratings) < 5e6 else 20, 2 * self.threads + 1)
        settings = {"rank": self.rank, "threads": self.threads, "bins": bins, "eta": 0.1}
        job = partial(train_libmf, rows, LIBMF_EPOCHS, **settings, user_l2=l2, item_l2=l2)
        fit = in_child(job, 3 + len(ratings) * max(32, self.rank) / 2e7)
        return fit.seconds, self.rmse(FactorModel(fit, ratings.user_ids, ratings.item_ids))


def fits(*cases: Case) -> Iterator[Claim]:
    """The time to LIBMF's test RMSE, and that of a default fit, which goes further."""
    for case in cases:
        l2, chosen = _choose(case)
        seeds = range(1, 1 + (ROUNDS if case.shape.ratings < 5e6 else 3))
        rounds = [(case.libmf(l2), case.ours(seed, **chosen), case.ours(seed)) for seed in seeds]
        theirs, ours, default = (
            [median(figure) for figure in zip(*tries, strict=True)]
            for tries in zip(*rounds, strict=True)
        )
        wanted = 2 if case.shape.ratings > 20_000 else 1
        measured = (
            f"{theirs[0] / ours[0]:.1f}x: {chosen['solver']}, {chosen['max_epochs']} epochs, "
            f"{ours[1]:.4f} in {duration(ours[0])}; "
            f"LIBMF {theirs[1]:.4f} in {duration(theirs[0])}; "
            f"defaults {theirs[0] / default[0]:.1f}x, {default[1]:.4f} in {duration(default[0])}"
        )
        yield Claim(
            str(case),
            f"{wanted}x",
            measured,
            theirs[0] >= wanted * ours[0] and ours[1] <= theirs[1],
        )


def _choose(case: Case) -> tuple[float, dict[str, Any]]:
    """LIBMF's best penalty, and our quickest settings that beat it."""
    goal, l2 = min((case.libmf(l2)[1], l2) for l2 in LIBMF_L2)
    tries = [_quickest(case, solver, goal) for solver in ("sgd", "hamsi")]
    return l2, min(tries, key=lambda found: found[0])[1]


def _quickest(case: Case, solver: str, goal: float) -> tuple[float, dict[str, Any]]:
    """The seconds and settings of the fewest epochs that clearly reach the goal on seed 0."""
    for epochs in OUR_EPOCHS:
        settings = {"solver": solver, "max_epochs": epochs}
        seconds, rmse = case.ours(**settings)
        if rmse <= goal * 0.998:
            return seconds, settings
    return math.inf, settings


def lists(*cases: Case) -> Iterator[Claim]:
    """The best unseen items for 3,000 users, and the most similar items for 1,000 items."""
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from threadpoolctl import threadpool_limits

    for case in cases:
        ratings = case.ratings
        model = MatrixFactorization(case.rank, n_jobs=case.threads).fit(ratings)
        peer = BayesianPersonalizedRanking(num_threads=case.threads)
        peer.user_factors, peer.item_factors = (
            model.user_factors_.copy(),
            model.item_factors_.copy(),
        )
        codes = ratings.user_column.codes, ratings.item_column.codes
        users, items = (
            np.arange(len(ids))[:count]
            for ids, count in ((model.user_ids_, 3000), (model.item_ids_, 1000))
        )
        seen = csr_matrix((np.ones(len(ratings), np.float32), codes))[users]
        jobs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
            "recommend": (
                partial(model.recommend, model.user_ids_[users], TOP),
                partial(peer.recommend, users, seen, TOP),
            ),
            "similar_items": (
                partial(model.similar_items, model.item_ids_[items], TOP),
                partial(peer.similar_items, items, TOP),
            ),
        }
        for name, (ours, theirs) in jobs.items():
            on_threads = {
                n: threadpool_limits.wrap(n, "blas")(theirs) for n in {1, min(2, case.threads)}
            }
            seconds = medians({"ours": ours, **on_threads}, PAUSE_SECONDS)
            yield speed_up(
                f"{case}, {name}", seconds.pop("ours"), "implicit", min(seconds.values()), 2
            )


def inputs() -> Iterator[Claim]:
    """Ids in other forms. The peer is pandas's `factorize`, which LIBMF would need first."""
    import pandas as pd
    import polars as pl

    case = Case(USUAL)
    pairs, values, *_ = case.parts
    users, items = (
        np.char.add(tag, ids.astype(str)) for tag, ids in zip("ui", pairs.T, strict=True)
    )
    texts = {"user": users, "item": items, "rating": values}
    numbers = texts | {"user": pairs[:, 0] * np.int64(10**9 + 7), "item": pairs[:, 1]}
    tables = {
        "a pandas frame of large integers": pd.DataFrame(numbers),
        "a pandas frame of text": pd.DataFrame(texts),
        "a pandas frame of categories": pd.DataFrame(texts).astype(
            {"user": "category", "item": "category"}
        ),
        "a polars frame of text": pl.DataFrame(texts),
        "NumPy arrays of text": texts,
        "NumPy arrays of Python strings": texts
        | {"user": users.astype(object), "item": items.astype(object)},
    }
    l2, chosen = _choose(case)
    libmf = median(case.libmf(l2)[0] for _ in range(ROUNDS))
    for name, table in tables.items():
        columns = table.to_pandas() if isinstance(table, pl.DataFrame) else table

        def ours(table: Any = table) -> None:
            MatrixFactorization(n_jobs=2, **chosen).fit(
                Ratings(*table.values()) if isinstance(table, dict) else table
            )

        seconds = medians(
            {
                "ours": ours,
                "codes": lambda it=columns: [pd.factorize(it[side]) for side in ("user", "item")],
            }
        )
        yield speed_up(
            f"{USUAL}, a fit from {name}",
            seconds["ours"],
            "pandas and LIBMF",
            seconds["codes"] + libmf,
            2,
        )


def chores() -> Iterator[Claim]:
    """The rest of the interface beside bare NumPy, which checks nothing and starts from codes."""
    case = Case(USUAL)
    ratings, (*_, pairs, values) = case.ratings, case.parts
    model = MatrixFactorization(n_jobs=2).fit(ratings)
    users, items = (
        ids.searchsorted(column).clip(max=len(ids) - 1)
        for ids, column in zip((model.user_ids_, model.item_ids_), pairs.T, strict=True)
    )
    columns = ratings.user_column.codes, ratings.item_column.codes, ratings.values
    predict = partial(predict_rows, model, users, items)

    def split() -> Any:
        held_out = np.random.default_rng(0).random(len(ratings)) < 0.1
        return [column[rows] for rows in (~held_out, held_out) for column in columns]

    with TemporaryDirectory() as folder:
        saved, arrays = Path(folder, "model"), Path(folder, "arrays.npz")
        stored = model.user_factors_, model.item_factors_, columns[1]
        jobs: dict[str, tuple[Callable[[], object], Callable[[], object], float]] = {
            "predict": (partial(model.predict, pairs), predict, 2),
            "score": (
                partial(model.score, pairs, values),
                lambda: np.mean((predict() - values) ** 2),
                2,
            ),
            "split": (ratings.split, split, 0.5),
            "save": (partial(model.save, saved), partial(np.savez, arrays, *stored), 0.5),
            "load": (partial(hamsi.load, saved), lambda: dict(np.load(arrays)), 0.5),
        }
        for name, (ours, theirs, wanted) in jobs.items():
            seconds = medians({"ours": ours, "NumPy": theirs})
            yield speed_up(f"{USUAL}, {name}", seconds["ours"], "NumPy", seconds["NumPy"], wanted)


def commands() -> Iterator[Claim]:
    """Whole processes on a CSV file, against scripts that read it with polars."""
    for case in Case(Shape(300, 200, 10_000)), Case(USUAL), Case(Shape(80_000, 15_000, 10_000_000)):
        with TemporaryDirectory() as folder:
            yield from _commands_in(Path(folder), case)


def _commands_in(folder: Path, case: Case) -> Iterator[Claim]:
    import polars as pl

    pairs, values, test_pairs, _ = case.parts
    for name, rows in ("ratings", pairs), ("pairs", test_pairs):
        table = {"user": rows[:, 0], "item": rows[:, 1], "rating": values[: len(rows)]}
        pl.DataFrame(table).write_csv(folder / f"{name}.csv")
    l2, chosen = _choose(case)
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    lines = {
        "fit": "ratings.csv -o model --solver {solver} --max-epochs {max_epochs}".format(**chosen),
        "predict": "model pairs.csv -o predictions.csv",
        "recommend": "model -o lists.csv",
    }
    for name, line in lines.items():
        ours = partial(run, [sys.executable, "-m", "hamsi", name, *line.split()])
        script = [sys.executable, Path(__file__).with_name("peer_commands.py"), name, str(l2)]
        theirs = partial(run, script, timeout=60)
        bare = partial(run, [sys.executable, "-c", BARE_START])
        seconds = medians({"ours": ours, "theirs": theirs, "bare": bare})
        subject = f"{case.shape}, hamsi {name} (a bare start takes {duration(seconds['bare'])})"
        yield speed_up(subject, seconds["ours"], "the script", seconds["theirs"], 1)


SECTIONS: dict[str, Section] = {
    "sizes": partial(
        fits,
        *map(
            Case, [Shape(60, 40, 1_000), Shape(300, 200, 10_000), Shape(1_500, 900, 100_000), USUAL]
        ),
    ),
    "large": partial(fits, Case(Shape(250_000, 40_000, 20_000_000))),
    "ranks": partial(fits, *(Case(USUAL, rank) for rank in (4, 10, 50, 100, 256))),
    "shapes": partial(
        fits,
        *map(
            Case,
            [
                Shape(1_000, 200_000, 2_000_000),
                Shape(200_000, 1_000, 2_000_000),
                Shape(12_000, 50_000, 2_000_000, busiest=0.5),
            ],
        ),
    ),
    "threads": partial(fits, *(Case(USUAL, threads=count) for count in (1, 8))),
    "lists": partial(
        lists,
        Case(USUAL, 4),
        Case(USUAL, 256),
        Case(USUAL, threads=1),
        Case(Shape(1_000, 200_000, 2_000_000)),
        Case(Shape(200_000, 1_000, 2_000_000)),
    ),
    "inputs": inputs,
    "chores": chores,
    "commands": commands,
}

if __name__ == "__main__":
    print(this_machine(2))
    sys.exit(show(__doc__, SECTIONS))
