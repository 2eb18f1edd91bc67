"""Fits beside other threads, in other processes, and under signals."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal

from hamsi import MatrixFactorization, StopReason
from hamsi._native.threads import default_jobs, make_team, usable_cores
from hamsi.solvers import Sgd


def fit_factors(ratings, solver="hamsi", seed=0):
    model = MatrixFactorization(solver=solver, max_epochs=8, n_jobs=2, random_state=seed)
    return model.fit(ratings).user_factors_


@pytest.mark.parametrize("solver", ["hamsi", "sgd", "lbfgs"])
def test_a_seed_gives_the_same_bits_while_other_fits_run(train, solver):
    expected = fit_factors(train, solver)
    with ThreadPoolExecutor(3) as pool:
        for factors in pool.map(fit_factors, [train] * 6, [solver] * 6):
            assert_array_equal(factors, expected)
    assert (fit_factors(train, solver, seed=1) != expected).any()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fit_fork_and_fit_again(train):
    expected = fit_factors(train)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_factors, [train]).get(timeout=60), expected)
    assert_array_equal(fit_factors(train), expected)


def test_ctrl_c_raises_and_leaves_a_usable_model(train, held_out):
    def arm(end):
        if end.epoch == 5:
            signal.setitimer(signal.ITIMER_REAL, 0.01)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    model = MatrixFactorization(solver=Sgd(batch_size=2), max_epochs=10**9)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(train, validation=held_out, callbacks=arm)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert model.report_.stop_reason is StopReason.INTERRUPTED
    assert -model.score(held_out) == pytest.approx(model.report_.delivered.validation_error)


def test_the_default_threads_follow_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert make_team().parts == 1
    assert make_team(3).parts == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "4096")
    assert default_jobs() == usable_cores()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_threads_follow_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert default_jobs() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    jobs = joblib.Parallel(2)(joblib.delayed(default_jobs)() for _ in range(2))
    assert jobs == [max(1, usable_cores() // 2)] * 2
