"""Other libraries' linear classifiers, with every solver that fits each problem."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from linear_problem import ALPHA, Problem, Weights
from scipy import sparse
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import ThreadpoolController

THREADS = 2
SCIKIT_LEARN, LIBLINEAR, SNAP_ML, CYANURE = "scikit-learn", "LIBLINEAR", "Snap ML", "cyanure"

# Loosest first. Eight rungs double a large count of iterations, or cut a tolerance tenfold.
ITERATIONS = tuple(sorted({*range(1, 25), *(round(2 ** (rung / 8)) for rung in range(105))}))
TOLERANCES = tuple(float(f"{10 ** (1 - rung / 8):.2g}") for rung in range(65))
# A tolerance that leaves the stop to the iteration limit.
NEVER = 1e-12
# The numbers of weights up to which an exact Newton step is likely to win, and is worth a try.
QUICK_CHOLESKY_SIZE, MAX_CHOLESKY_SIZE = 2000, 10_000


@dataclass(frozen=True)
class Method:
    """One solver of one library, and the setting that trades its time for accuracy.

    Attributes:
        fit: `fit(problem, setting)` runs from the arrays in memory to the weights.
        ladder: The values of that setting, loosest first.
    """

    library: str
    solver: str
    fit: Callable[[Problem, float], Weights]
    ladder: Sequence[float] = ITERATIONS

    def __str__(self) -> str:
        return f"{self.library} {self.solver}"


def methods_for(problem: Problem, threads: int = THREADS) -> list[Method]:
    """The peers that minimize exactly this objective, the likely fastest first."""
    counts = sorted({threads, 1}, reverse=True)
    if problem.loss == "hinge":  # cyanure has only the squared hinge.
        return [
            Method(LIBLINEAR, "-s 3", partial(_liblinear, 3), TOLERANCES),
            Method(SCIKIT_LEARN, "LinearSVC, by tol", _linear_svc_to_tolerance, TOLERANCES),
            Method(SCIKIT_LEARN, "LinearSVC, by max_iter", _linear_svc_for_iterations),
            *(Method(SNAP_ML, f"n_jobs={n}", partial(_snap_svm, n)) for n in counts),
            Method(SCIKIT_LEARN, "SGDClassifier", partial(_sgd, threads)),
        ]
    solvers = ["newton-cg", "lbfgs"]
    classes = len(np.unique(problem.labels)) if problem.loss == "softmax" else 1
    size = classes * problem.features.shape[1]
    if size <= MAX_CHOLESKY_SIZE:
        solvers.insert(0 if size <= QUICK_CHOLESKY_SIZE else len(solvers), "newton-cholesky")
    general = [
        *(
            Method(SCIKIT_LEARN, f"{name}, BLAS threads={n}", partial(_on_blas_threads, n, name))
            for name in solvers
            for n in counts
        ),
        *(Method(SCIKIT_LEARN, name, partial(_regression, name)) for name in ("sag", "saga")),
    ]
    if problem.loss == "softmax":
        return general
    return [
        *(
            Method(SNAP_ML, f"{form}, n_jobs={n}", partial(_snap_logistic, form == "dual", n))
            for form, n in (*(("dual", n) for n in counts), ("primal", threads))
        ),
        *(Method(LIBLINEAR, f"-s {s}", partial(_liblinear, s), TOLERANCES) for s in (7, 0)),
        *(
            Method(CYANURE, name, partial(_cyanure, threads, name))
            for name in ("auto", "miso", "catalyst-miso", "qning-miso", "acc-svrg", "qning-ista")
        ),
        Method(SCIKIT_LEARN, "liblinear, dual", partial(_regression, "liblinear", dual=True)),
        Method(SCIKIT_LEARN, "liblinear", partial(_regression, "liblinear")),
        *general,
        Method(SCIKIT_LEARN, "SGDClassifier", partial(_sgd, threads)),
    ]


def _regression(solver: str, problem: Problem, iterations: float, dual: bool = False) -> Weights:
    model = LogisticRegression(
        C=1 / problem.penalty_on_sum,
        fit_intercept=problem.intercept,
        solver=solver,
        dual=dual,
        max_iter=int(iterations),
        tol=NEVER,
        random_state=0,
    ).fit(problem.features, problem.labels)
    return Weights.of(model.coef_, model.intercept_)


@cache
def _blas_pools() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Every BLAS, and the copy that SciPy's wheel brings."""
    every = ThreadpoolController().select(user_api="blas")
    files = [pool["filepath"] for pool in every.info() if "scipy.libs" in pool["filepath"]]
    return every, every.select(filepath=files)


def _on_blas_threads(threads: int, solver: str, problem: Problem, iterations: float) -> Weights:
    # Left alone, NumPy's and SciPy's pools spin against each other, which made L-BFGS 7x slower.
    every, scipys = _blas_pools()
    with every.limit(limits=threads), scipys.limit(limits=1):
        return _regression(solver, problem, iterations)


def _linear_svc(problem: Problem, iterations: int, tolerance: float) -> Weights:
    model = LinearSVC(
        loss="hinge",
        C=1 / problem.penalty_on_sum,
        fit_intercept=problem.intercept,
        max_iter=iterations,
        tol=tolerance,
        random_state=0,
    ).fit(problem.features, problem.labels)
    return Weights.of(model.coef_, model.intercept_)


def _linear_svc_to_tolerance(problem: Problem, tolerance: float) -> Weights:
    return _linear_svc(problem, 100_000, tolerance)


def _linear_svc_for_iterations(problem: Problem, iterations: float) -> Weights:
    return _linear_svc(problem, int(iterations), NEVER)


def _sgd(threads: int, problem: Problem, epochs: float) -> Weights:
    model = SGDClassifier(
        "hinge" if problem.loss == "hinge" else "log_loss",
        alpha=ALPHA,
        fit_intercept=problem.intercept,
        max_iter=int(epochs),
        tol=None,
        n_jobs=threads,
        random_state=0,
    ).fit(problem.features, problem.labels)
    return Weights.of(model.coef_, model.intercept_)


def _matrix(problem: Problem) -> Any:
    """For a library that takes no data frame."""
    return problem.features if sparse.issparse(problem.features) else np.asarray(problem.features)


def _liblinear(solver: int, problem: Problem, tolerance: float) -> Weights:
    import numba  # noqa: F401  Without it, LIBLINEAR's wrapper copies the rows in a Python loop.
    from liblinear.liblinearutil import train

    bias = 1 if problem.intercept else -1
    options = f"-q -s {solver} -c {1 / problem.penalty_on_sum} -e {tolerance} -B {bias}"
    # Its wrapper also copies dense rows in a Python loop.
    rows = (
        problem.features
        if sparse.issparse(problem.features)
        else sparse.csr_matrix(problem.features)
    )
    model = train(problem.labels, rows, options)
    columns, labels = rows.shape[1], model.get_labels()
    shape = columns + problem.intercept, len(labels) if len(labels) > 2 else 1
    w = np.ctypeslib.as_array(model.w, shape).T
    w = w[np.argsort(labels)] if len(labels) > 2 else math.copysign(1, labels[0]) * w
    return Weights.of(w[:, :columns], w[:, columns:].sum(axis=1))


def _snap_svm(threads: int, problem: Problem, iterations: float) -> Weights:
    from snapml import SupportVectorMachine

    model = SupportVectorMachine(
        regularizer=problem.penalty_on_sum,
        fit_intercept=problem.intercept,
        max_iter=int(iterations),
        tol=0.0,
        n_jobs=threads,
    )
    model.fit(_matrix(problem), problem.labels)
    return Weights.of(model.coef_, model.intercept_ if problem.intercept else 0)


def _snap_logistic(dual: bool, threads: int, problem: Problem, iterations: float) -> Weights:
    import snapml

    model = snapml.LogisticRegression(
        regularizer=problem.penalty_on_sum,
        dual=dual,
        max_iter=int(iterations),
        tol=0.0,
        n_jobs=threads,
    )
    model.fit(_matrix(problem), problem.labels)
    return Weights.of(model.coef_)


def _cyanure(threads: int, solver: str, problem: Problem, epochs: float) -> Weights:
    from cyanure.estimators import Classifier

    model = Classifier(
        loss="logistic",
        lambda_1=ALPHA,
        fit_intercept=False,
        solver=solver,
        max_iter=int(epochs),
        tol=NEVER,
        duality_gap_interval=int(epochs),  # It then spends no time on checks along the way.
        n_threads=threads,
        verbose=False,
        safe=False,
    )
    model.fit(_matrix(problem), problem.labels)
    # It turns on OpenMP's dynamic teams, which leaves later libraries one thread on a busy machine.
    ctypes.CDLL("libgomp.so.1").omp_set_dynamic(0)
    return Weights.of(np.ravel(model.coef_))
