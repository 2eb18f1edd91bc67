"""The targets of serving a factorization, each beside its figure: two threads, rank 32.

Usage: HAMSI_DATA=FOLDER python benchmarks/recommending.py [SECTION ...]
docs/benchmarks.md gives the method.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from claims import Claim, Section, show
from factorization import CHOOSING_SEED, MARGIN, REPORTED_SEEDS, THREADS, figure, race
from peak_memory import peak_bytes_of_fit
from peers.bare_numpy import predict_rows
from peers.cmfrec import cmfrec
from rating_sets import published_split, rating_set
from scipy.sparse import csr_matrix
from timing import ROUNDS, medians, seconds_of, speed_up

import hamsi
from hamsi import MatrixFactorization, Ratings
from hamsi.datasets import movielens
from hamsi.experiments.machine import this_machine
from hamsi.io.tables import duration

TOP = 10
SAMPLED_USERS = 7000  # Rounds over all of a large set's users would take implicit a minute.
PAIRS = 1_000_000
CALLS = 1000
NEW_SHARE = 0.02
# Two fits end in different local minima, whose test errors differ by about this fraction.
SAME_RMSE = 0.001


def fitted(size: str) -> tuple[str, Ratings, MatrixFactorization]:
    """A data set's label, its training ratings, and the default model of them."""
    data = rating_set(size)
    rows = data.split(CHOOSING_SEED)
    ratings = Ratings(rows.X[:, 0], rows.X[:, 1], rows.y)
    return data.facts.label, ratings, MatrixFactorization(n_jobs=THREADS).fit(ratings)


def top_lists(size: str) -> Iterator[Claim]:
    """Every user's best unseen items. implicit is timed without biases, which spares it work."""
    from implicit.cpu.bpr import BayesianPersonalizedRanking
    from threadpoolctl import ThreadpoolController

    label, ratings, model = fitted(size)
    users = np.arange(len(model.user_ids_))
    sample = users[:: -(-len(users) // SAMPLED_USERS)]
    seen = csr_matrix(
        (np.ones(len(ratings), np.float32), (ratings.user_column.codes, ratings.item_column.codes))
    )
    peer = BayesianPersonalizedRanking(num_threads=THREADS)  # All its models share `recommend`.
    peer.user_factors, peer.item_factors = model.user_factors_.copy(), model.item_factors_.copy()
    pools = ThreadpoolController()

    def their_lists(rows: Any, rated: Any, blas_threads: int) -> Any:
        with pools.limit(limits=blas_threads, user_api="blas"):
            return peer.recommend(rows, rated, TOP)[0]

    ours = partial(model.recommend, model.user_ids_[sample], TOP)
    jobs = {n: partial(their_lists, sample, seen[sample], n) for n in (1, THREADS)}
    seconds = medians({"ours": ours, **jobs})
    best = min(jobs, key=seconds.__getitem__)
    subject = f"{label}, top {TOP} for {len(sample):,} of {len(users):,} users"
    yield speed_up(subject, seconds["ours"], "implicit", seconds[best], 2)
    if len(sample) < len(users):
        for_all = partial(model.recommend, n=TOP), partial(their_lists, users, seen, best)
        our_seconds, their_seconds = map(seconds_of, for_all)
        yield speed_up(f"{label}, for all, once", our_seconds, "implicit", their_seconds, 2)

    peer.user_factors = np.column_stack([model.user_factors_, np.ones(len(users), np.float32)])
    peer.item_factors = np.column_stack([model.item_factors_, model.item_biases_])
    same = np.mean(model.item_ids_[jobs[best]().ravel()] == ours(popularity=0).items)
    yield Claim(f"{label}, places that match implicit's", "99.9%", f"{same:.3%}", same >= 0.999)

    peak = peak_bytes_of_fit(SimpleNamespace(fit=model.recommend), None, TOP) / 1e6
    bound = 10 + 100e-6 * TOP * len(users)
    target = f"{bound:.0f} MB, which is 10 MB and 100 bytes for each row of the result"
    yield Claim(f"{label}, peak memory", target, f"{peak:.0f} MB", peak <= bound)


def predict() -> Iterator[Claim]:
    """We start from ids, and NumPy from row numbers."""
    label, _, model = fitted("1m")
    generator = np.random.default_rng(0)
    users, items = (
        generator.integers(len(ids), size=PAIRS) for ids in (model.user_ids_, model.item_ids_)
    )
    with_numpy = partial(predict_rows, model, users, items)
    ours = partial(model.predict, model.user_ids_[users], model.item_ids_[items], clip=False)
    np.testing.assert_allclose(ours(), with_numpy(), atol=1e-4)
    seconds = medians({"ours": ours, "NumPy": with_numpy})
    subject = f"{label}, predict on {PAIRS:,} pairs"
    yield speed_up(subject, seconds["ours"], "NumPy", seconds["NumPy"], 5)


def latency(size: str) -> Iterator[Claim]:
    """Single calls, for random users. A newcomer has the ratings of one, as NumPy arrays."""
    label, ratings, model = fitted(size)
    chosen = np.random.default_rng(0).choice(model.user_ids_, CALLS, replace=False)
    theirs = ratings[np.isin(ratings.users, chosen)]
    first_new_id, newcomers = int(model.user_ids_.max()) + 1, []
    for code in range(CALLS):
        own = theirs[theirs.user_column.codes == code]
        pairs = np.column_stack([np.full(len(own), first_new_id + code), own.items])
        newcomers.append((pairs, own.values))
    count = median(len(values) for _, values in newcomers)
    calls = {
        "one user's list": [partial(model.recommend, user, TOP) for user in chosen.tolist()],
        f"fold-in of a user with a median of {count:.0f} ratings": [
            partial(model.fold_in, *newcomer) for newcomer in newcomers
        ],
    }
    for subject, jobs in calls.items():
        middle, slow = 1000 * np.quantile([seconds_of(job) for job in jobs], [0.5, 0.99])
        measured = f"{middle:.3f} ms, and {slow:.3f} ms at the 99th percentile"
        yield Claim(f"{label}, {subject}", "0.2 ms in the median", measured, middle < 0.2)


def als() -> Iterator[Claim]:
    """A whole fit that is as good as cmfrec's. Our epochs are chosen on another seed."""
    data = rating_set("1m")
    contenders = {"cmfrec": cmfrec, "ours": MatrixFactorization(solver="als")}
    choice = race(data, contenders, seeds=[CHOOSING_SEED], repeats=1, spacing=1)
    goal = figure(choice, "cmfrec", "score") * (1 - MARGIN)
    (trial,) = choice.finals(contender="ours")
    epochs = (trial.reaching(data.facts.metric(), goal) or trial.last).epoch
    results = race(
        data, contenders | {"ours": MatrixFactorization(solver="als", max_epochs=epochs)}
    )
    ours, theirs = (figure(results, name, "seconds") for name in ("ours", "cmfrec"))
    our_rmse, their_rmse = (figure(results, name, "score") for name in ("ours", "cmfrec"))
    yield speed_up(f"{data.facts.label}, ALS, {epochs} epochs", ours, "cmfrec", theirs, 3)
    target = f"cmfrec's {their_rmse:.4f}"
    yield Claim("its test RMSE", target, f"{our_rmse:.4f}", our_rmse <= their_rmse)


def command() -> Iterator[Claim]:
    """`hamsi fit` as a process, from its start to the saved model."""
    data = rating_set("10m", test=None)
    with TemporaryDirectory() as folder:
        text, saved = Path(folder, "ratings.dat"), Path(folder, "model.hamsi")
        lines = _write_as_movielens(data.split(CHOOSING_SEED), text)
        line = [sys.executable, "-m", "hamsi", "fit", text, "-o", saved]
        environment = os.environ | {"OMP_NUM_THREADS": str(THREADS)}
        run = partial(subprocess.run, line, env=environment, check=True, capture_output=True)
        times = [seconds_of(run) for _ in range(ROUNDS)]
    measured = f"{duration(median(times))} ({min(times):.2f} to {max(times):.2f})"
    subject = f"{data.facts.label}, hamsi fit on {lines:,} lines"
    yield Claim(subject, "3 s", measured, median(times) < 3)


def _write_as_movielens(rows: Any, path: Path) -> int:
    """Shuffled lines of user::item::rating::timestamp."""
    import duckdb

    with duckdb.connect() as database:
        database.register("rows", {"u": rows.X[:, 0], "i": rows.X[:, 1], "r": rows.y})
        cells = "u, i, r, 800000000 + hash(u, i) % 400000000"
        database.execute("SET enable_progress_bar = false")
        database.sql(f"SELECT {cells} FROM rows").write_csv(str(path), sep="::", header=False)
    return len(rows.y)


def warm_start() -> Iterator[Claim]:
    """Yesterday's saved model lacks 2% of the users and 2% of the items."""
    ratings = movielens("1m")
    for seed in REPORTED_SEEDS:
        today, test = published_split(ratings, 0.1, seed)
        generator = np.random.default_rng(seed)
        new_user, new_item = (
            (generator.random(len(column.vocabulary)) < NEW_SHARE)[column.codes]
            for column in (today.user_column, today.item_column)
        )
        cold = _curve(MatrixFactorization(n_jobs=THREADS), today, test)
        near = cold[max(cold)] * (1 + SAME_RMSE)
        with TemporaryDirectory() as folder:
            earlier = MatrixFactorization(n_jobs=THREADS).fit(today[~(new_user | new_item)])
            earlier.save(saved := Path(folder, "model.hamsi"))
            warm = _curve(hamsi.load(saved).set_params(warm_start=True), today, test)
        yield Claim(
            f"MovieLens 1M, seed {seed}, a warm start",
            f"fewer than the cold fit's {_story(cold, near)}",
            _story(warm, near),
            _passes_to(warm, near) < _passes_to(cold, near),
        )


def _passes_to(curve: Mapping[float, float], goal: float) -> float:
    return min((passes for passes, rmse in curve.items() if rmse <= goal), default=np.inf)


def _story(curve: Mapping[float, float], goal: float) -> str:
    ending = f"{curve[max(curve)]:.4f} after {max(curve):.1f}"
    return f"{_passes_to(curve, goal):.1f} passes to {goal:.4f}, ending at {ending}"


def _curve(model: MatrixFactorization, training: Ratings, test: Ratings) -> dict[float, float]:
    """The test RMSE after each epoch, by passes."""
    curve: dict[float, float] = {}
    model.fit(training, callbacks=lambda end: curve.update({end.passes: -end.model().score(test)}))
    return curve


def ranking() -> Iterator[Claim]:
    """The default order of a list, against the most popular items and the bare prediction."""
    ratings = movielens("1m")
    scores: dict[str, list[float]] = {"default": [], "popularity=0": [], "most popular": []}
    for seed in REPORTED_SEEDS:
        training, test = published_split(ratings, 0.1, seed)
        model = MatrixFactorization(n_jobs=THREADS).fit(training)
        default, bare = model.evaluate(test).ranking, model.evaluate(test, popularity=0).ranking
        assert default is not None
        assert bare is not None
        for name, lists in zip(scores, (default.model, bare.model, bare.most_popular), strict=True):
            scores[name].append(lists.ndcg)
    measured = "; ".join(
        f"{name} {mean(each):.4f} ({min(each):.4f} to {max(each):.4f})"
        for name, each in scores.items()
    )
    wins = np.greater(scores["default"], scores["most popular"]).all()
    yield Claim("MovieLens 1M, NDCG@10", "above most popular on every seed", measured, bool(wins))


SECTIONS: dict[str, Section] = {
    **{f"top-{size}": partial(top_lists, size) for size in ("1m", "20m")},
    "predict": predict,
    **{f"latency-{size}": partial(latency, size) for size in ("1m", "20m")},
    "als": als,
    "command": command,
    "warm-start": warm_start,
    "ranking": ranking,
}

if __name__ == "__main__":
    print(this_machine(THREADS))
    sys.exit(show(__doc__, SECTIONS))
