"""What every estimator must do, however its training goes."""

import functools
import itertools
import pickle
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from estimators import CASES
from hamsi import EarlyStopping, StopReason
from hamsi.solvers import Adam, Epoch, Hamsi, Sgd
from hamsi.training.loop import DivergenceError

pytestmark = [
    pytest.mark.parametrize("case", CASES, ids=str),
    pytest.mark.filterwarnings("ignore:.*before it converged"),
]

SHORT_FIT = {"max_epochs": 30, "early_stopping": False, "n_jobs": 1}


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


@functools.cache
def skill_scores(name):
    """Return the scores of a constant answer and of the default solver, on the rows they fit."""
    case = next(case for case in CASES if case.name == name)
    X, y = case.held_out
    constant = np.bincount(y).max() / len(y) if y.dtype.kind == "i" else 0  # R² is 0 for the mean.
    usual = case.model(**SHORT_FIT).fit(X, y).score(X, y)
    return -y.std() if name == "factorization" else constant, usual


@pytest.mark.parametrize("step", [1e6, 1e29])
@pytest.mark.parametrize("solver", [Hamsi, Sgd, Adam])
def test_a_step_far_too_large_recovers(case, solver, step):
    X, y = case.held_out
    model = case.model(solver=solver(step=step), **SHORT_FIT).fit(X, y)
    constant, usual = skill_scores(case.name)
    # The model must gain this share of what the default solver gains. Adam's recovery is rougher.
    share = 0.85 if solver is not Adam else 0.4 if case.name == "regressor" else 0.7
    assert model.score(X, y) - constant > share * (usual - constant) > 0


def test_a_solver_that_cannot_recover_says_what_to_change(case):
    class Reckless:
        def start(self, objective, x, plan):
            self.objective, self.x = objective, x
            return self

        def advance(self, seconds_left):
            with np.errstate(all="ignore"):
                self.x -= 1e29 * self.objective.value_and_gradient(self.x)[1] * 1e29
            return Epoch(self.objective.value(self.x))

    model = case.model(solver=Reckless(), **SHORT_FIT)
    with pytest.raises(DivergenceError, match="smaller step"):
        model.fit(*case.held_out)
    with pytest.raises(NotFittedError):
        case.outputs(model)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_time_limit_before_the_first_epoch_ends_changes_nothing(case, warm_start):
    def run_out_of_time(model):
        case.adjust(model, solver="sgd", time_limit=1e-9, warm_start=warm_start)
        with pytest.raises(TimeoutError, match="time_limit ran out before the first epoch"):
            model.fit(*case.training, validation=case.held_out)
        return model

    with pytest.raises(NotFittedError):
        case.outputs(run_out_of_time(case.model()))
    model = case.model(max_epochs=2, early_stopping=False).fit(*(a[:500] for a in case.training))
    outputs, report = case.outputs(model), model.report_
    run_out_of_time(case.adjust(model, early_stopping=True))
    assert_array_equal(case.outputs(model), outputs)
    assert model.report_ == report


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
