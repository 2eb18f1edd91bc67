import math

import numpy as np
import pytest

from hamsi import DivergenceError, EarlyStopping, StopReason
from hamsi.solvers import Epoch, EpochStatus, FunctionSum
from hamsi.training.loop import Limits, Loop, Validation

WORKED_EXAMPLE = [
    0.62,
    0.55,
    0.50,
    0.47,
    0.48,
    0.49,
    0.46,
    0.45,
    0.46,
    0.47,
    0.47,
    0.48,
    0.50,
    0.52,
    0.55,
    0.58,
]


class Counter:
    """A run whose x is its epoch, updated in place."""

    def __init__(self, epoch_at=lambda epoch: Epoch(1 / epoch)):
        self.x = np.zeros(1)
        self.epoch_at = epoch_at

    def advance(self, seconds_left):
        epoch = self.epoch_at(self.x[0] + 1)
        self.x += 1
        return epoch


def train(errors=None, rule=None, run=None, callbacks=(), **limits):
    validation = None
    if errors:
        validation = Validation(lambda x: errors[math.ceil(x[0] / rule.every) - 1], rule)
    objective = FunctionSum(lambda x, _: (1 / (1 + x[0]), x), 1)
    outcome = Loop(objective, run or Counter(), Limits(**limits), validation, callbacks).train()
    assert outcome.delivered.x[0] == outcome.delivered.epoch
    return outcome.stop_reason, outcome.history[-1].epoch, outcome.delivered.epoch


@pytest.mark.parametrize(("patience", "stop", "delivered"), [(2, 30, 20), (4, 60, 40)])
def test_the_worked_example(patience, stop, delivered):
    rule = EarlyStopping(patience, every=5)
    assert train(WORKED_EXAMPLE, rule) == (StopReason.EARLY_STOP, stop, delivered)


@pytest.mark.parametrize(("is_exact", "error"), [(True, 7), (False, 1 / 4)])
def test_the_final_training_error_is_measured_unless_the_solver_has_it(is_exact, error):
    objective = FunctionSum(lambda x, _: (1 / (1 + x[0]), x), 1)
    run = Counter(lambda epoch: Epoch(1 / epoch, loss=7, is_exact=is_exact))
    assert Loop(objective, run, Limits(max_epochs=3)).train().history[-1].training_error == error


def test_the_best_epoch_is_delivered_however_training_ends():
    errors, rule = [3, 1, 2, 2, 2, 2], EarlyStopping(patience=9)

    def interrupt(epoch):
        if epoch == 5:
            raise KeyboardInterrupt
        return Epoch(1 / epoch)

    endings = {
        StopReason.EPOCH_LIMIT: {"max_epochs": 4},
        StopReason.CALLBACK: {"callbacks": [lambda record: record.epoch == 4]},
        StopReason.CONVERGED: {"tol": 0.6},
        StopReason.INTERRUPTED: {"run": Counter(interrupt)},
        StopReason.DIVERGED: {"run": Counter(lambda t: Epoch(math.nan if t == 5 else 1 / t))},
        StopReason.TIME_LIMIT: {
            "run": Counter(lambda t: Epoch(1, status=EpochStatus(3 if t == 5 else 0)))
        },
    }
    for reason, setup in endings.items():
        assert train(errors, rule, **setup) == (reason, 4, 2)


def test_a_last_epoch_between_checks_is_checked_too():
    assert train([2, 1], EarlyStopping(every=5), max_epochs=7) == (StopReason.EPOCH_LIMIT, 7, 7)


def test_min_delta_ends_the_wait_but_the_lowest_error_is_still_delivered():
    rule = EarlyStopping(patience=2, min_delta=0.1)
    assert train([1, 0.99, 0.98, 0], rule) == (StopReason.EARLY_STOP, 3, 3)


@pytest.mark.parametrize(
    ("errors", "delivered"),
    [
        ([1, 2, 3], 1),
        ([1, 1, 1], 1),
        ([1, math.nan, math.nan], 1),
        ([math.nan, 5, 6, 7], 2),
        ([math.nan] * 2, 1),
    ],
)
def test_a_snapshot_always_exists_and_nan_never_improves(errors, delivered):
    assert train(errors, EarlyStopping(patience=2))[::2] == (StopReason.EARLY_STOP, delivered)


def test_an_exploring_solver_does_not_converge_by_standing_still():
    run = Counter(lambda _: Epoch(1.0, status=EpochStatus.EXPLORING))
    assert train(run=run, tol=0.1, max_epochs=9)[0] is StopReason.EPOCH_LIMIT


def test_the_time_limit_ends_a_solver_that_ignores_it():
    assert train(seconds=0.0) == (StopReason.TIME_LIMIT, 1, 1)


def test_only_true_from_a_callback_stops():
    assert train(callbacks=[lambda record: 17], max_epochs=3)[0] is StopReason.EPOCH_LIMIT


def test_divergence_with_nothing_to_deliver_says_what_to_change():
    with pytest.raises(DivergenceError, match="smaller step"):
        train(run=Counter(lambda _: Epoch(math.inf)))
