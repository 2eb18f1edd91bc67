"""What every estimator must do, however its training goes."""

import itertools
import pickle
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from estimators import CASES
from hamsi import EarlyStopping, StopReason
from hamsi.solvers import Adam, Hamsi, Sgd
from hamsi.training.loop import DivergenceError

pytestmark = [
    pytest.mark.parametrize("case", CASES, ids=str),
    pytest.mark.filterwarnings("ignore:.*before it converged"),
]


def misleading(case):
    """Validation data on which training does harm, so that an early epoch is the best."""
    X, y = case.held_out
    return X, (y + 1) % 3 if y.dtype.kind == "i" else 2 * y.mean() - y


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"max_epochs": 5}, StopReason.EPOCH_LIMIT), ({"time_limit": 5000}, StopReason.TIME_LIMIT)],
    ids=["epochs", "time"],
)
def test_a_limit_before_patience_runs_out_delivers_the_best_epoch(case, limit, reason, monkeypatch):
    monkeypatch.setattr(time, "perf_counter", itertools.count(0.0, 200).__next__)
    model = case.model(early_stopping=EarlyStopping(99), tol=0, **limit)
    outputs = {}
    model.fit(
        *case.training,
        validation=misleading(case),
        callbacks=lambda end: outputs.update({end.epoch: case.outputs(end.model())}),
    )
    report = model.report_
    best = min(report.history, key=lambda record: record.validation_error)
    assert report.stop_reason is reason
    assert report.delivered_epoch == best.epoch < report.history[-1].epoch
    assert_array_equal(case.outputs(model), outputs[best.epoch])


@pytest.mark.parametrize("step", [1e6, 1e29])
@pytest.mark.parametrize("solver", [Hamsi, Sgd, Adam])
def test_a_step_far_too_large_recovers_or_says_what_to_change(case, solver, step):
    X, y = case.held_out
    model = case.model(solver=solver(step=step), max_epochs=3, early_stopping=False)
    try:
        model.fit(X, y)
    except DivergenceError as error:
        outcome = "smaller step" in str(error)
    else:
        outcome = np.isfinite(case.outputs(model)).all()
    assert outcome


def test_pickle_clone_and_warm_start_after_early_stopping(case):
    data = {"validation": misleading(case)}
    model = case.model(early_stopping=EarlyStopping(1), tol=0).fit(*case.training, **data)
    assert model.report_.stop_reason is StopReason.EARLY_STOP
    outputs, error = case.outputs(model), model.report_.delivered.validation_error
    assert_array_equal(case.outputs(clone(model).fit(*case.training, **data)), outputs)
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(case.outputs(loaded), outputs)
    case.adjust(loaded, warm_start=True).fit(*case.training, **data)
    assert loaded.report_.delivered.validation_error <= error * (1 + 1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_weight_names_its_row(case, bad):
    X, y = case.held_out
    spoil = np.where(np.arange(len(y)) == 17, bad, 1)
    with pytest.raises(ValueError, match="row 17"):
        case.model().fit(X, y, spoil)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_answer_names_its_row(case, bad):
    X, y = case.held_out
    spoiled = np.where(np.arange(len(y)) == 17, bad, y)
    with pytest.raises(ValueError, match="row 17"):
        case.model().fit(X, spoiled)
    with pytest.raises(ValueError, match="row 17"):
        case.model().fit(X, y, validation=(X, spoiled))
