"""The record of one epoch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Record:
    """The state of training after one epoch.

    Attributes:
        epoch: Counted from 1. A warm start that is validated also has a record for epoch 0.
        passes: Passes over the data so far.
        seconds: Time in the solver so far, without set-up, validation and callbacks.
        objective: The solver's own figure. Incremental solvers sum the terms as they meet them.
        training_error: Measured on its own at validation checks and at the last epoch. At other
            epochs it comes from the solver's own figure, which costs nothing.
        validation_error: None if this epoch was not checked.
        gap: The duality gap, if the solver has one: the minimum is at most this far below.
    """

    epoch: int
    passes: float
    seconds: float
    objective: float
    training_error: float
    validation_error: float | None = None
    gap: float | None = None
