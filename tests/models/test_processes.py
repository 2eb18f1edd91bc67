"""Fits beside other threads, in other processes, and under signals."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from estimators import CASES
from hamsi import EarlyStopping, MatrixFactorization, StopReason
from hamsi._native import core
from hamsi._native.control_groups import core_limits
from hamsi._native.threads import default_jobs, make_team, usable_cores
from hamsi.solvers import Sgd

every_estimator = pytest.mark.parametrize("case", CASES, ids=str)
pytestmark = pytest.mark.filterwarnings("ignore:.*before it converged")


def fit_outputs(case, n_jobs=2):
    model = case.model(max_epochs=3, n_jobs=n_jobs, early_stopping=False)
    return case.outputs(model.fit(*case.training))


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


@every_estimator
def test_every_estimator_gives_the_same_bits_while_other_fits_run(case):
    expected = fit_outputs(case)
    with ThreadPoolExecutor(3) as pool:
        for outputs in pool.map(fit_outputs, [case] * 3):
            assert_array_equal(outputs, expected)


@every_estimator
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fit_fork_and_fit_again(case):
    expected = fit_outputs(case)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_outputs, [case]).get(timeout=60), expected)
    assert_array_equal(fit_outputs(case), expected)


@every_estimator
def test_ctrl_c_raises_and_leaves_the_best_model(case):
    def arm(end):
        if end.epoch == 2:
            signal.setitimer(signal.ITIMER_REAL, 0.001)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    model = case.model(
        solver=Sgd(batch_size=8), max_epochs=10**9, early_stopping=EarlyStopping(10**9)
    )
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(*case.training, validation=case.held_out, callbacks=arm)
    finally:
        signal.signal(signal.SIGALRM, previous)
    report = model.report_
    assert report.stop_reason is StopReason.INTERRUPTED
    assert report.delivered.validation_error <= min(r.validation_error for r in report.history[:2])
    assert np.isfinite(case.outputs(model)).all()


@every_estimator
def test_every_estimator_takes_the_default_threads(case, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    parts, team = set(), core.Team
    monkeypatch.setattr(core, "Team", lambda *sizes: parts.add(sizes[0]) or team(*sizes))
    fit_outputs(case, None)
    assert parts == {1}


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


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/job/task", {"job/cpu.max": "3000 1000", "job/task/cpu.max": "max 1000"}, [3]),
        ("4:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "5", "cpu/cpu.cfs_period_us": "10"}, [1]),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, []),
        ("4:cpuset:/", {"cpu/cpu.cfs_quota_us": "5", "cpu/cpu.cfs_period_us": "10"}, []),
    ],
)
def test_a_quota_of_cpu_time_counts_as_cores(tmp_path, line, files, cores):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": line, **named}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(core_limits(tmp_path)) == cores


def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    jobs = joblib.Parallel(2)(joblib.delayed(default_jobs)() for _ in range(2))
    assert jobs == [max(1, usable_cores() // 2)] * 2
