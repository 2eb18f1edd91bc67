"""What each kind of fit allocates. The constants come from measured peaks."""

from collections.abc import Sequence
from itertools import pairwise

from hamsi._native import LEVEL, core
from hamsi.data.examples import Examples
from hamsi.data.ratings import Ratings
from hamsi.data.shards import Ownership
from hamsi.data.sparse import is_sparse
from hamsi.solvers import Dual, Hamsi, Lbfgs, Newton
from hamsi.tabular.linear.objective import Shape
from hamsi.tabular.linear.rough_start import RUN, is_worth_sampling
from hamsi.tabular.linear.smoothing import SmoothedHinge
from hamsi.training.memory import Footprint

# Their copy in quads, and while a model is made, who rated what.
BYTES_PER_RATING = 14
# Its share of the weight, its squared norm and its places in the subsets.
BYTES_PER_ROW = 28
# A two-class problem of its own, with its classes and its solver's figures for each row.
BYTES_PER_ROW_AND_CLASS = 34
GRAM_ROWS = 4096  # The dual may keep the products of this many dense rows with each other.
ROWS_IN_A_PASS = 384  # The core keeps each unit's value and slope for this many at most.
_REGISTER_BYTES = {"x86-64-v4": 64, "x86-64-v3": 32}.get(LEVEL, 16)


def of_factorization(own: Ratings, ownership: Ownership, rank: int) -> Footprint:
    """That of a process with these ratings."""
    cluster, items = ownership.cluster, len(own.item_ids)
    padded = _round_up(rank, 4 if rank <= 8 else 16)
    vector = 4 * (len(own.user_ids) + items) * (padded + 1)
    advice = 'lower the rank, use solver="sgd", or train on a cluster'
    gathered = 0
    if cluster.size > 1:  # The point and the model that is made of it, with who rated what.
        gathered = 2 * 4 * (len(ownership.users) + items) * (rank + 1) + 4 * cluster.total(len(own))
        advice = "lower the rank, or run fewer processes on each of more machines"
    return Footprint(vector, BYTES_PER_RATING * len(own), advice, gathered)


def of_linear(examples: Examples, shape: Shape, solver: object, threads: int) -> Footprint:
    """That of a process with these rows."""
    features, outputs = examples.features, shape.outputs
    (rows, columns), number = features.shape, features.dtype.itemsize
    padded = number if outputs == 1 else _round_up(outputs * number, _REGISTER_BYTES)
    # Each thread adds into a gradient of its own, if there are enough entries to be worth it.
    threads = max(1, min(threads, features.size // columns))
    blocks = 1 if shape.loss is core.LossKind.SOFTMAX else outputs
    vector, by_row, by_column = padded, BYTES_PER_ROW + blocks * number, threads * padded
    if isinstance(solver, SmoothedHinge):
        vector, by_column = outputs * number, (threads + 1) * (padded + outputs * number)
        by_row, solver = BYTES_PER_ROW + (outputs - 1) * BYTES_PER_ROW_AND_CLASS, solver.solver
    if isinstance(solver, Dual):
        by_row += outputs * (BYTES_PER_ROW_AND_CLASS if blocks == outputs else 3 * number)
    elif isinstance(solver, Hamsi | Lbfgs | Newton) and solver.precondition:
        # The preconditioner's means and gains, and the sums in double that they are made from.
        by_column += 2 * blocks * number + 8 * (4 + 2 * threads)
    if isinstance(solver, Newton):
        by_row += padded
    workspace = rows * by_row + columns * by_column
    if (
        isinstance(solver, Dual)
        and not is_sparse(features)
        and rows <= min(columns // 2, GRAM_ROWS)
    ):
        workspace += 4 * rows**2
    if isinstance(solver, Lbfgs) and is_worth_sampling(examples, outputs):
        workspace += examples.nbytes // RUN
    advice = "use fewer columns or classes, or float32"
    return Footprint((columns + 1) * vector, workspace, advice)


def of_network(examples: Examples, sizes: Sequence[int], parts: int) -> Footprint:
    """`sizes` are those of all layers, from the features to the outputs."""
    rows = len(examples)
    vector = 4 * sum((inputs + 1) * _round_up(units, 16) for inputs, units in pairwise(sizes))
    dense_columns = 0 if is_sparse(examples.features) else sizes[0]
    # Each part may keep its own sums for the first layer's units, and a list of their slopes.
    by_row = dense_columns + 2 * sum(sizes[1:]) + (3 * parts - 1) * sizes[1] * (sizes[0] > sizes[1])
    in_a_pass = 4 * min(rows, ROWS_IN_A_PASS) * by_row
    targets = 0 if examples.targets is None else examples.targets.nbytes
    advice = "use smaller layers or fewer columns"
    return Footprint(vector, rows * BYTES_PER_ROW + targets + in_a_pass, advice)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
