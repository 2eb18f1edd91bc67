"""Every target of the linear classifiers beside its figure: two threads, alpha 1e-4.

Usage: HAMSI_DATA=FOLDER python benchmarks/linear.py [SECTION ...]
docs/classifier-benchmarks.md gives the method.
"""

import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

from claims import Claim, Section, show
from labelled_sets import FASHION, FASHION_HALVES, PHONEMES, SYNTHETIC
from linear_problem import ALPHA, Problem, Weights
from linear_race import Entry, fastest, fit_once, race, remembered, remembered_fit
from peers.linear import ITERATIONS, SCIKIT_LEARN, SNAP_ML, THREADS, TOLERANCES, Method, methods_for
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from hamsi import LinearSVM, SoftmaxRegression
from hamsi.experiments.machine import this_machine
from hamsi.io.tables import duration

HAMSI = "hamsi"
GAPS = [tolerance for tolerance in TOLERANCES if tolerance <= 0.1]
CHOOSING_SEED, REPORTED_SEEDS = 0, (1, 2, 3)
CERTIFIED = 1e-5
CLOSE = 0.001
# Our epochs are chosen to come this much closer, so that other seeds are likely to arrive too.
MARGIN = 0.1
SNAP_ITERATIONS = 200
SMALL, SMALL_FITS = "heart_scale", 21
SPARSE_SETS = {name: name for name in ("a9a", "w8a", "classic_binary")} | {"synthetic": SYNTHETIC}


def our_fit(problem: Problem, features: Any = None, **settings: Any) -> Weights:
    """Our estimator for the problem, with its defaults but for `settings`."""
    estimator = LinearSVM if problem.loss == "hinge" else SoftmaxRegression
    model = estimator(ALPHA, fit_intercept=problem.intercept, n_jobs=THREADS, **settings)
    model.fit(problem.features if features is None else features, problem.labels)
    return Weights.of(model.coef_, model.intercept_)


def ours(seeds: Sequence[int], limit: str | None = None, solver: str = "auto") -> Method:
    """Our fit with the seeds in turn. Its setting is `limit`: "max_epochs", "tol" or nothing."""
    turns = cycle(seeds)

    def fit(problem: Problem, setting: float) -> Weights:
        chosen = {limit: setting} if limit else {}
        return our_fit(problem, solver=solver, random_state=next(turns), **chosen)

    return Method(HAMSI, f"{solver}, by {limit}", fit, GAPS if limit == "tol" else ITERATIONS)


def our_methods(problem: Problem, seeds: Sequence[int]) -> dict[str, Method]:
    """The settings that we may choose among, by name."""
    if problem.loss == "hinge":
        methods = [ours(seeds, limit) for limit in ("tol", "max_epochs")]
    else:
        solvers = ["auto", "newton", "hamsi"] + ["dual"] * (len(set(problem.labels)) == 2)
        methods = [ours(seeds, "max_epochs", solver) for solver in solvers]
    return {method.solver: method for method in methods}


def optimum(problem: Problem) -> float:
    """A lower bound on the objective that some fit comes within CERTIFIED of."""

    def certify() -> float:
        hinge = problem.loss == "hinge"
        tight = {"tol": CERTIFIED / 5} if hinge else {"tol": 1e-10, "solver": "newton"}
        weights = our_fit(problem, problem.exact_features, max_epochs=1_000_000, **tight)
        value, bound = problem.objective(weights), problem.lower_bound(weights)
        if not value <= bound * (1 + CERTIFIED):
            raise RuntimeError(f"{problem}: the optimum is only known to be in [{bound}, {value}]")
        return bound

    return float(remembered(f"{problem}: optimum", certify))


def speed(problem: Problem, methods: Sequence[Method], goal: float, wanted: float) -> Claim:
    """Our time to the objective `goal`, against the fastest of the methods."""
    peers = fastest(problem, methods, goal, remembered_fit)
    choosing, reported = (our_methods(problem, s) for s in ([CHOOSING_SEED], REPORTED_SEEDS))
    aim = goal - MARGIN * (goal - optimum(problem))
    chosen = fastest(problem, list(choosing.values()), aim, fit_once, 2 * peers[0].seconds + 1)
    entries = [replace(entry, method=reported[entry.method.solver]) for entry in chosen]
    if problem.loss == "hinge":  # A gap this small proves that any seed arrives.
        gap = 1 - optimum(problem) / goal
        entries.append(fit_once(problem, reported["auto, by tol"], gap))
    timed, rounds = race(problem, entries + peers)
    # Only a setting that arrives in every fit counts for us. A peer's always counts.
    we = min(timed[: len(entries)], key=lambda entry: (entry.objective > goal, entry.seconds))
    others = sorted(timed[len(entries) :], key=lambda entry: entry.seconds)
    ratio = others[0].seconds / we.seconds
    return Claim(
        f"{problem}, to {goal:.6f} ({goal / optimum(problem) - 1:.2%} above the optimum)",
        f"{wanted:g}x",
        f"{ratio:.2f}x, medians of {rounds}: {'; '.join(map(str, [we, *others[:3]]))}",
        ratio >= wanted and we.objective <= goal,
    )


def softmax(data: str, wanted: float) -> Iterator[Claim]:
    """Many classes, with an intercept, against scikit-learn's fastest solver."""
    problem = Problem(data, "softmax", intercept=True)
    yield speed(problem, methods_for(problem), optimum(problem) * (1 + CLOSE), wanted)


def hinge_against_linear_svc() -> Iterator[Claim]:
    """The dense hinge, to within 0.3%."""
    problem = Problem(FASHION_HALVES, "hinge")
    methods = [m for m in methods_for(problem) if m.solver == "LinearSVC, by tol"]
    yield speed(problem, methods, optimum(problem) * 1.003, 5)


def hinge_against_snap() -> Iterator[Claim]:
    """The dense hinge, to the objective that Snap ML has after SNAP_ITERATIONS."""
    problem = Problem(FASHION_HALVES, "hinge")
    methods = [method for method in methods_for(problem) if method.library == SNAP_ML]
    goal = remembered_fit(problem, methods[0], SNAP_ITERATIONS).objective
    ladders = [[*(n for n in m.ladder if n < SNAP_ITERATIONS), SNAP_ITERATIONS] for m in methods]
    methods = [replace(m, ladder=ladder) for m, ladder in zip(methods, ladders, strict=True)]
    yield speed(problem, methods, goal, 2)


def sparse(problem: Problem) -> Iterator[Claim]:
    """Against the fastest solver of all four peers."""
    yield speed(problem, methods_for(problem), optimum(problem) * (1 + CLOSE), 2)


def intercept(sets: Sequence[str]) -> Iterator[Claim]:
    """What the intercept adds to the time of a default hinge fit."""
    for data in sets:

        def fit(problem: Problem, wanted: float) -> Weights:
            return our_fit(replace(problem, intercept=bool(wanted)))

        method = Method(HAMSI, "with defaults", fit)
        entries = [Entry(method, wanted, 0, math.nan) for wanted in (True, False)]
        repeats = SMALL_FITS if data == SMALL else 1
        (has, lacks), _ = race(Problem(data, "hinge"), entries, repeats)
        ratio = has.seconds / lacks.seconds
        measured = f"{ratio:.2f}x: {duration(has.seconds)} against {duration(lacks.seconds)}"
        subject = f"{data}, the default hinge fit with an intercept against without"
        yield Claim(subject, "at most 1.5x", measured, ratio <= 1.5)


def same_as_svc() -> Iterator[Claim]:
    """SVC leaves its intercept unpenalized, as we do, so it minimizes the same objective."""
    problem = Problem(SMALL, "hinge", intercept=True)
    svc = SVC(kernel="linear", C=1 / problem.penalty_on_sum)
    svc.fit(problem.features.toarray(), problem.labels)
    theirs = problem.objective(Weights.of(svc.coef_, svc.intercept_))
    value = problem.objective(our_fit(problem))
    subject, target = f"{problem}, with defaults", f"within 0.1% of SVC's {theirs:.6f}"
    yield Claim(subject, target, f"{value:.6f}", abs(value / theirs - 1) <= CLOSE)


def small_fits() -> Iterator[Claim]:
    """270 rows, where a fit is mostly overhead. Both sides keep their defaults but for alpha."""
    peers = partial(LinearSVC, loss="hinge"), LogisticRegression
    for problem, peer in zip(_both_losses(SMALL), peers, strict=True):

        def fit(problem: Problem, _: float, peer: Any = peer) -> Weights:
            model = peer(C=1 / problem.penalty_on_sum).fit(problem.features, problem.labels)
            return Weights.of(model.coef_, model.intercept_)

        methods = ours(REPORTED_SEEDS), Method(SCIKIT_LEARN, "with defaults", fit)
        (we, they), _ = race(problem, [Entry(m, 0, 0, math.nan) for m in methods], SMALL_FITS)
        measured = (
            f"{they.seconds / we.seconds:.2f}x: {we.objective:.6f} in {duration(we.seconds)}, "
            f"scikit-learn {they.objective:.6f} in {duration(they.seconds)}"
        )
        yield Claim(f"{problem}, with defaults", "1x", measured, we.seconds <= they.seconds)


def defaults(problems: Sequence[Problem]) -> Iterator[Claim]:
    """How close a fit with nothing set comes to the optimum."""
    for problem in problems:
        best = optimum(problem)
        excess = problem.objective(our_fit(problem)) / best - 1
        measured = f"{excess:.4%} above {best:.6f}"
        yield Claim(f"{problem}, with defaults", "at most 0.1%", measured, excess <= CLOSE)


def _both_losses(*sets: str) -> list[Problem]:
    return [Problem(data, loss, intercept=True) for data in sets for loss in ("hinge", "logistic")]


_FILES = (SMALL, "a9a", "w8a", "classic_binary")
_DENSE = [
    Problem(PHONEMES, "softmax", intercept=True),
    Problem(FASHION, "softmax", intercept=True),
    Problem(FASHION_HALVES, "hinge", intercept=True),
]
SECTIONS: dict[str, Section] = {
    "softmax-fashion": partial(softmax, FASHION, 20),
    "softmax-phonemes": partial(softmax, PHONEMES, 5),
    "hinge-fashion": hinge_against_linear_svc,
    "hinge-fashion-snap": hinge_against_snap,
    **{
        f"{loss}-{name}": partial(sparse, Problem(data, loss))
        for name, data in SPARSE_SETS.items()
        for loss in ("hinge", "logistic")
    },
    "intercept": partial(intercept, _FILES),
    "intercept-large": partial(intercept, [FASHION_HALVES, SYNTHETIC]),
    "svc": same_as_svc,
    "small": small_fits,
    "defaults": partial(defaults, _both_losses(*_FILES)),
    "defaults-dense": partial(defaults, _DENSE),
    "defaults-synthetic": partial(defaults, _both_losses(SYNTHETIC)),
}

if __name__ == "__main__":
    print(this_machine(THREADS))
    # Fits are cut short on purpose, and every one is judged by its objective.
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(THREADS):
        sys.exit(show(__doc__, SECTIONS))
