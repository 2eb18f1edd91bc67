import ctypes
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import hamsi
from hamsi.solvers import Adam, Hamsi, Lbfgs, Needs, Sgd
from hamsi.tabular.network import estimator as network
from hamsi.training import memory
from hamsi.training.memory import machine_memory, memory_in_use


@pytest.fixture(autouse=True)
def _a_machine_of_eight_gigabytes(monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 8 * 10**9)
    monkeypatch.setattr(memory, "memory_in_use", lambda: 0)


def test_rows_times_rank_beyond_32_bits_are_refused_with_the_estimate():
    ids = np.arange(1_100_000)
    # 2.2 million rows of 1,025 floats, in 7 vectors of the solver's and 3 of the loop's.
    with pytest.raises(
        MemoryError,
        match=r"about 90.2 GB \(.* in 10 vectors of 9.0 GB.* only 8.0 GB; lower the rank",
    ):
        hamsi.MatrixFactorization(rank=1024).fit(hamsi.Ratings(ids, ids, ids % 5))


@pytest.mark.parametrize("model", [hamsi.SoftmaxRegression(), hamsi.LinearSVM()], ids=str)
def test_a_linear_model_with_too_many_weights_is_refused(model):
    X = sparse.eye_array(400, 2**31 - 2, format="csr")
    with pytest.raises(MemoryError, match="fewer columns or classes"):
        model.fit(X, np.arange(400) % 100)


@pytest.mark.parametrize("kind", [hamsi.MLPClassifier, hamsi.MLPRegressor])
def test_a_network_with_too_many_weights_is_refused(kind):
    with pytest.raises(MemoryError, match="use smaller layers"):
        kind((40_000, 40_000)).fit(np.eye(4), [0, 1, 0, 1])


def test_a_network_needs_no_room_for_the_zeros_of_sparse_rows(monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 20 * 10**6)
    X = sparse.eye_array(400, 20_000, format="csr")
    model = hamsi.MLPClassifier(4, max_epochs=1).fit(X, np.arange(400) % 2)
    assert model.n_features_in_ == 20_000


def test_a_network_is_refused_before_its_columns_are_scaled(monkeypatch):
    monkeypatch.delattr(network, "feature_scaling")
    with pytest.raises(MemoryError, match="fewer columns"):
        hamsi.MLPClassifier(1).fit(sparse.eye_array(4, 2**28, format="csr"), [0, 1, 0, 1])


@pytest.mark.parametrize(
    "model",
    [
        hamsi.LinearSVM(solver="dual"),
        hamsi.LinearSVM(solver="lbfgs"),
        hamsi.SoftmaxRegression(solver="newton"),
    ],
    ids=str,
)
def test_what_a_solver_keeps_for_each_row_and_class_counts(model, monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 10**7)
    with pytest.raises(MemoryError, match="MB of workspace"):
        model.fit(np.ones((20_000, 1)), np.arange(20_000) % 100)


def test_a_checkpoint_and_what_is_in_use_count(monkeypatch, tmp_path):
    data = sparse.eye_array(4, 10**5, format="csr"), [0, 1, 0, 1]
    model = hamsi.SoftmaxRegression(solver="lbfgs")
    monkeypatch.setattr(memory, "machine_memory", lambda: 30 * 10**6)
    assert model.fit(*data).score(*data) == 1
    with pytest.raises(MemoryError, match="in 44 vectors"):
        model.fit(*data, checkpoint=tmp_path / "run")
    monkeypatch.setattr(memory, "memory_in_use", lambda: 20 * 10**6)
    with pytest.raises(MemoryError, match="20 MB already in use"):
        model.fit(*data)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what is in use")
def test_arrays_are_in_use_but_mapped_files_are_not(tmp_path):
    np.save(tmp_path / "ones.npy", np.ones(2**23))
    before = memory_in_use()
    mapped = np.load(tmp_path / "ones.npy", mmap_mode="r")
    copied = np.array(mapped)
    assert memory_in_use() - before == pytest.approx(copied.nbytes, rel=0.3)


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/", {"memory.max": "1000"}),
        ("0::/job/task", {"job/memory.max": "1000", "job/task/memory.max": "max"}),
        ("4:memory:/job/task", {"memory/job/memory.limit_in_bytes": "1000"}),
    ],
)
def test_the_limit_of_a_container_or_a_batch_job_is_found(line, limits, tmp_path):
    texts = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in {"proc/self/cgroup": line, **texts}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine_memory(tmp_path) == 1000


def test_the_solver_decides_what_fits(monkeypatch, train):
    monkeypatch.setattr(memory, "machine_memory", lambda: 1_500_000)
    with pytest.raises(MemoryError):
        hamsi.MatrixFactorization(rank=64).fit(train)
    assert hamsi.MatrixFactorization(rank=64, solver="sgd").fit(train).score(train) > -1


@pytest.mark.parametrize(
    ("solver", "scratch"), [(Sgd(), 0), (Adam(), 0), (Hamsi(), 2), (Lbfgs(), 2)], ids=repr
)
def test_a_checkpoint_counts_twice_each_vector_but_the_scratch(
    solver, scratch, train, monkeypatch, tmp_path
):
    def vectors(**options):
        with pytest.raises(MemoryError) as refusal:
            model.fit(train, **options)
        return int(re.search(r"in (\d+) vectors", str(refusal.value))[1])

    model = hamsi.MatrixFactorization(solver=solver)
    monkeypatch.setattr(memory, "machine_memory", lambda: 1)
    saved = Needs.of(solver).vectors - scratch
    assert vectors(checkpoint=tmp_path / "run") - vectors() == 2 * saved


# The estimate is the lowest limit that the fit accepts, which its refusals lead up to. The peak is
# the kernel's, less what was resident before the fit.
ESTIMATE_AND_PEAK = """
import re, sys, warnings
from pathlib import Path
import numpy as np
from scipy import sparse
import hamsi
from hamsi.training import memory

def resident(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

warnings.simplefilter("ignore")
ids = np.arange(4000)
model, data = {problem}
model.set_params(max_epochs=15, tol=0, n_jobs=1, early_stopping=False)
before = resident("VmRSS")
memory.memory_in_use, memory.machine_memory, limit = lambda: 0, lambda: 1.01 * limit, 0
while not hasattr(model, "report_"):
    try:
        model.fit(*data)
    except MemoryError as refusal:
        limit = 1e6 * float(re.search(r"about (\\S+) MB", str(refusal))[1])
print(limit, resident("VmHWM") - before)
"""
PROBLEMS = {
    "factorization": "hamsi.MatrixFactorization(255), [hamsi.Ratings(ids, ids, ids % 5)]",
    "linear": "hamsi.SoftmaxRegression(solver='lbfgs'), "
    "[sparse.csr_array((ids % 97 + 1.0, (ids // 10, ids * 6))), ids[:400] % 10]",
    "network": "hamsi.MLPClassifier((1200, 1200)), [np.eye(8), ids[:8] % 2]",
}


@pytest.mark.skipif(
    sys.platform != "linux" or hasattr(ctypes.CDLL(None), "__asan_init"),
    reason="only Linux tells the peak, and AddressSanitizer adds to it",
)
@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_the_estimate_is_within_a_factor_of_one_and_a_half_of_a_real_peak(problem):
    command = [sys.executable, "-c", ESTIMATE_AND_PEAK.format(problem=problem)]
    estimate, peak = map(float, subprocess.check_output(command).split())
    assert 1 / 1.5 < estimate / peak < 1.5
