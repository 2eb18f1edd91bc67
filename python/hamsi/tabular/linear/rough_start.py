"""Starts a fit on very many rows from the minimum of a few of them."""

import numpy as np

from hamsi._types import Vector
from hamsi.data.examples import Examples
from hamsi.distributed import SINGLE_PROCESS
from hamsi.solvers import Lbfgs
from hamsi.tabular.linear.objective import LinearObjective

RUN = 16  # One row is drawn from each run of this many.
EPOCHS = 8
FEWEST_ROWS = 50_000  # With fewer, a second set-up costs more than it saves.
# The log loss at a sample's minimum is above the true one by about weights / (2 * sampled rows).
SAMPLED_ROWS_PER_WEIGHT = 100


def is_worth_sampling(examples: Examples, outputs: int) -> bool:
    """Whether a sample's minimum is so near that it spares about half of the passes."""
    weights = (examples.features.shape[1] + 1) * outputs
    enough = max(FEWEST_ROWS, RUN * SAMPLED_ROWS_PER_WEIGHT * weights)
    return examples.cluster is SINGLE_PROCESS and len(examples) >= enough


def rough_start(objective: LinearObjective, solver: Lbfgs) -> Vector:
    """Where the solver gets on a sample, or zeros if that would not pay."""
    examples = objective.examples
    if not is_worth_sampling(examples, objective.shape.outputs):
        return objective.start()
    runs = len(examples) // RUN
    sample = examples[RUN * np.arange(runs) + np.random.default_rng(0).integers(RUN, size=runs)]
    if not sample.weights.any():
        return objective.start()
    run = solver.start(
        LinearObjective(sample, objective.shape, team=objective.team), objective.start()
    )
    for _ in range(EPOCHS):
        run.advance()
    return run.x
