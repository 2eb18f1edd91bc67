"""What solver="auto" does for a linear model: it chooses the solver, and a point to start from."""

import numpy as np

from hamsi._native import core
from hamsi._types import Array, Doubles, Vector
from hamsi.data.examples import Examples
from hamsi.data.sparse import is_sparse
from hamsi.distributed import SINGLE_PROCESS
from hamsi.solvers import Dual, Lbfgs, Plan, Solver
from hamsi.tabular.linear.objective import LinearObjective
from hamsi.training.job import Job
from hamsi.training.loop import Limits, Loop
from hamsi.training.report import StopReason

EASY_FOR_DUAL = 10
FEASIBLE_FOR_DUAL = 1000
FEW_COLUMNS = 200
# It bounds the rows' mean eigenvalue over their median. The dual's sweeps grow with that.
MOST_CROWDING = 1000
SAMPLED_ENTRIES = 20_000
SAMPLED_RUNS = 64

ROUGH_STRIDE = 16  # A rough start draws one row from each run of this many.
ROUGH_EPOCHS = 8
FEWEST_ROWS = 50_000  # With fewer, a second set-up costs more than it saves.
# The log loss at a sample's minimum is above the true one by about weights / (2 * sampled rows).
SAMPLED_ROWS_PER_WEIGHT = 100


def choose_solver(objective: LinearObjective) -> Solver:
    """Return dual descent or L-BFGS, whichever should be the faster on this problem."""
    # Dual descent's sweeps grow with the squared size of the features over alpha * rows. A
    # preconditioned solver does not feel their size, but costs more where there are many.
    examples, shape = objective.examples, objective.shape
    penalty = shape.alpha * objective.terms
    # With dense rows and many outputs, L-BFGS's passes are matrix products, and much faster.
    multiplies = shape.loss is core.LossKind.SOFTMAX and not is_sparse(examples.features)
    if multiplies or penalty == 0 or examples.group is not SINGLE_PROCESS:
        return Lbfgs(memory=10)
    # Under a log loss no row ever settles, so few columns always favour L-BFGS.
    # Against many other classes, few rows are near the margin and the rest soon settle.
    settles = shape.loss in (core.LossKind.HINGE, core.LossKind.SQUARED_HINGE)
    easy = objective.mean_squared_norm <= EASY_FOR_DUAL * penalty * (
        shape.outputs if settles else 1
    )
    if easy and (settles or objective.columns > FEW_COLUMNS):
        return Dual()
    many_columns = not objective.compiled.has_full_preconditioner
    if many_columns and _largest_mean_square(examples) <= FEASIBLE_FOR_DUAL * penalty:
        return Dual()
    # Nearly all such rows end on the hinge's corner, where its roundings take longest.
    if (
        shape.loss is core.LossKind.HINGE
        and objective.compiled.is_wide
        and _are_independent(examples)
    ):
        return Dual()
    return Lbfgs(memory=10)


def rough_start(objective: LinearObjective, solver: Solver, job: Job) -> Vector:
    """Return where the solver gets on a sample of the rows, or zeros if that would not pay."""
    examples = objective.examples
    if not _is_worth_sampling(examples, objective.shape.outputs):
        return objective.start()
    runs = len(examples) // ROUGH_STRIDE
    offsets = np.random.default_rng(0).integers(ROUGH_STRIDE, size=runs)
    sample = examples[ROUGH_STRIDE * np.arange(runs) + offsets]
    if not sample.weights.any():
        return objective.start()
    small = LinearObjective(sample, objective.shape, team=job.team)
    run = solver.start(small, small.start(), Plan(ROUGH_EPOCHS))
    outcome = Loop(small, run, Limits(ROUGH_EPOCHS, job.seconds_left)).train()
    if outcome.stop_reason is StopReason.INTERRUPTED:
        raise KeyboardInterrupt
    return outcome.delivered.x


def rough_start_bytes(examples: Examples, outputs: int) -> int:
    """Return the memory that the sample of a rough start takes."""
    if not _is_worth_sampling(examples, outputs):
        return 0
    return sum(array.nbytes for array in examples.arrays() if array is not None) // ROUGH_STRIDE


def _is_worth_sampling(examples: Examples, outputs: int) -> bool:
    """Return whether a sample's minimum is so near that it spares about half of the passes."""
    weights = (examples.features.shape[1] + 1) * outputs
    enough = max(FEWEST_ROWS, ROUGH_STRIDE * SAMPLED_ROWS_PER_WEIGHT * weights)
    return examples.group is SINGLE_PROCESS and len(examples) >= enough


def _largest_mean_square(examples: Examples) -> float:
    """Estimate the mean square of the largest feature."""
    matrix = examples.features
    if not is_sparse(matrix):
        sample = _sample_rows(examples)
        return float(np.einsum("ij,ij->j", sample, sample).max() / len(sample))
    columns, values = (
        _sample_entries(part[: matrix.size]) for part in (matrix.indices, matrix.data)
    )
    largest = np.bincount(columns, np.square(values, dtype=float)).max(initial=0)
    return float(largest * matrix.size / max(1, len(values) * matrix.shape[0]))


def _are_independent(examples: Examples) -> bool:
    """Return whether a sample of dense rows points in many directions."""
    sample = _sample_rows(examples)
    energies = np.linalg.eigvalsh(sample @ sample.T)
    return bool(energies.mean() <= MOST_CROWDING * np.median(energies))


def _sample_rows(examples: Examples) -> Doubles:
    stride = min(-(-examples.features.size // SAMPLED_ENTRIES), -(-len(examples) // SAMPLED_RUNS))
    return np.array(examples.features[:: stride or 1], float)


def _sample_entries(entries: Array) -> Array:
    """Return some evenly spaced runs of a sparse matrix's values or indices."""
    if len(entries) <= SAMPLED_ENTRIES:
        return entries
    runs = entries[: len(entries) - len(entries) % SAMPLED_RUNS].reshape(SAMPLED_RUNS, -1)
    return runs[:, : SAMPLED_ENTRIES // SAMPLED_RUNS].ravel()
