import itertools
import multiprocessing
import os
import resource
import signal
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import hamsi
from cluster_scenarios.checkpoints import CrashError, crash_at
from fitted import curves, weights_of
from hamsi import (
    Checkpoint,
    EarlyStopping,
    LinearSVM,
    MatrixFactorization,
    MLPClassifier,
    MLPRegressor,
    SoftmaxRegression,
    StopReason,
)
from hamsi.io import model_files
from hamsi.solvers import Epoch, Hamsi, Sgd
from small_data import frame, ratings, table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RATINGS = (ratings(users=800)[0],)
X, Y = table(rows=600)
factorization = partial(MatrixFactorization, 6, max_epochs=12, tol=0, n_jobs=2)
softmax = partial(SoftmaxRegression, max_epochs=25, tol=1e-12)
svm = partial(LinearSVM, max_epochs=25, tol=1e-9)
network = partial(MLPClassifier, (20, 7), max_epochs=8, early_stopping=EarlyStopping(2, every=2))

FITS = {
    **{
        f"ratings {name}": (partial(factorization, solver=name), RATINGS)
        for name in ("hamsi", "sgd", "lbfgs", "als", "adam")
    },
    "ratings, random order": (partial(factorization, solver=Hamsi(order="random")), RATINGS),
    "ratings, published": (partial(MatrixFactorization.published, 2, max_epochs=8), RATINGS),
    "ratings, stopped early": (
        partial(factorization, penalty=0.1, early_stopping=EarlyStopping(4, min_delta=1e-3)),
        RATINGS,
    ),
    **{
        f"softmax {name}": (partial(softmax, solver=name), (X, Y))
        for name in ("lbfgs", "hamsi", "gd", "newton", "newton-tr", "sgd")
    },
    "softmax, momentum": (partial(softmax, solver=Sgd(batch_size=9, momentum=0.5)), (X, Y)),
    "softmax, sparse": (softmax, (sparse.csr_array(X, dtype=np.float32), Y)),
    "logistic dual": (partial(softmax, solver="dual"), (X, Y == "hamsi")),
    "softmax dual": (partial(softmax, solver="dual"), (X, Y)),
    **{f"svm {name}": (partial(svm, solver=name), (X, Y)) for name in ("dual", "lbfgs", "newton")},
    "svm, two classes": (
        partial(svm, solver="lbfgs", tol=1e-3, max_epochs=None),
        (X, Y == "hamsi"),
    ),
    **{
        f"network {name}": (partial(network, solver=name), (X, Y))
        for name in ("adam", "sgd", "lbfgs", "hamsi")
    },
    "regressor": (partial(MLPRegressor, 9, max_epochs=8, max_norm=1.0), (X, X[:, :2] ** 2)),
    "table": (lambda: hamsi.TableClassifier(network(), categorical=["size"]), frame()),
}


def assert_same_bits(model, expected):
    assert_array_equal(weights_of(model), weights_of(expected))
    assert curves(model) == curves(expected)
    for fact in "stop_reason", "delivered_epoch":
        assert getattr(model.report_, fact) == getattr(expected.report_, fact)


@pytest.fixture
def every_epoch(tmp_path):
    return Checkpoint(tmp_path / "run", every=0)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def broken_off(model, data, checkpoint, epoch):
    with pytest.raises(CrashError):
        model.fit(*data, checkpoint=checkpoint, callbacks=crash_at(epoch))


@pytest.mark.parametrize("name", FITS)
def test_a_fit_broken_off_at_every_epoch_ends_with_the_same_bits(name, every_epoch):
    make, data = FITS[name]
    unbroken = make().fit(*data)
    last = unbroken.report_.history[-1].epoch
    assert last > 3
    for epoch in range(2, last + 1):
        broken_off(make(), data, every_epoch, epoch)
    for expected_epochs in [last], []:  # The second time, it finds the fit finished.
        ends = []
        assert_same_bits(make().fit(*data, checkpoint=every_epoch, callbacks=ends.append), unbroken)
        assert [end.epoch for end in ends] == expected_epochs


@pytest.mark.parametrize("name", ["ratings hamsi", "svm lbfgs", "network adam"])
def test_sigkill_at_any_moment_costs_no_bit(name, every_epoch, tmp_path):
    make, data = FITS[name]
    began = time.perf_counter()
    unbroken = make().fit(*data, checkpoint=Checkpoint(tmp_path / "unbroken", every=0))
    seconds = time.perf_counter() - began
    for fraction in np.random.default_rng(0).uniform(0.05, 0.5, 8):
        child = multiprocessing.get_context("fork").Process(
            target=make().fit, args=data, kwargs={"checkpoint": every_epoch}
        )
        child.start()
        child.join(fraction * seconds)
        child.kill()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
    assert_same_bits(make().fit(*data, checkpoint=every_epoch), unbroken)
    assert names_in(tmp_path) == ["run", "unbroken"]


def test_a_kill_in_the_middle_of_a_write_leaves_the_last_checkpoint(every_epoch, tmp_path):
    def fit_and_die():
        writes, write = itertools.count(1), Path.write_bytes

        def write_half(path, content):
            if next(writes) == 4:
                write(path, content[: len(content) // 2])
                os.kill(os.getpid(), signal.SIGKILL)
            write(path, content)

        Path.write_bytes = write_half
        factorization().fit(*RATINGS, checkpoint=every_epoch)

    child = multiprocessing.get_context("fork").Process(target=fit_and_die)
    child.start()
    child.join()
    assert (child.exitcode, len(names_in(tmp_path))) == (-signal.SIGKILL, 2)
    ends = []
    model = factorization().fit(*RATINGS, checkpoint=every_epoch, callbacks=ends.append)
    assert (ends[0].epoch, names_in(tmp_path)) == (4, ["run"])
    assert_same_bits(model, factorization().fit(*RATINGS))


def test_a_full_disk_leaves_the_last_checkpoint_whole_and_the_fit_going(every_epoch, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(end):
        if end.epoch == 4:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))

    with pytest.warns(RuntimeWarning, match="cannot save the checkpoint .* still stands"):  # noqa: PT031
        try:
            model = factorization().fit(*RATINGS, checkpoint=every_epoch, callbacks=fill_the_disk)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert names_in(tmp_path) == ["run"]
    ends = []
    assert_same_bits(
        factorization().fit(*RATINGS, checkpoint=every_epoch, callbacks=ends.append), model
    )
    assert ends[0].epoch == 4


def one_cell_changed():
    changed = X.copy()
    changed[317, 5] += 1e-9
    return changed


@pytest.mark.parametrize(
    ("settings", "arguments", "reason"),
    [
        ({"alpha": 0.1}, {}, "its alpha was 0.0001, not 0.1"),
        ({"max_epochs": 99}, {}, "its max_epochs was 25"),
        ({"solver": "newton"}, {}, "its solver was 'auto'"),
        ({"random_state": 1}, {}, "its random_state"),
        ({"n_jobs": 3}, {}, "its n_jobs"),
        ({}, {"X": one_cell_changed()}, "other data"),
        ({}, {"X": X[::-1], "y": Y[::-1]}, "other data"),
        ({}, {"sample_weight": np.arange(len(Y))}, "other data"),
        ({}, {"validation": 0.1}, "other data"),
    ],
)
def test_other_settings_or_data_are_refused(settings, arguments, reason, every_epoch):
    broken_off(softmax(), (X, Y), every_epoch, 3)
    before = every_epoch.path.read_bytes()
    with pytest.raises(ValueError, match=f"cannot resume from .*{reason}"):
        softmax(**settings).fit(**{"X": X, "y": Y} | arguments, checkpoint=every_epoch)
    assert every_epoch.path.read_bytes() == before


def test_other_ratings_or_another_estimator_are_refused(every_epoch):
    (train,) = RATINGS
    broken_off(factorization(), RATINGS, every_epoch, 3)
    for other in train[::-1], hamsi.Ratings(train.users + 1, train.items, train.values):
        with pytest.raises(ValueError, match="other data"):
            factorization().fit(other, checkpoint=every_epoch)
    with pytest.raises(ValueError, match="its estimator was 'MatrixFactorization'"):
        softmax().fit(X, Y, checkpoint=every_epoch)


def test_a_table_classifiers_own_settings_are_named(every_epoch):
    make = partial(hamsi.TableClassifier, softmax(), categorical=["size"])
    broken_off(make(), frame(), every_epoch, 3)
    with pytest.raises(ValueError, match="its max_categories was 64, not 2"):
        make(max_categories=2).fit(*frame(), checkpoint=every_epoch)


def test_a_later_release_resumes(every_epoch, monkeypatch):
    broken_off(softmax(), (X, Y), every_epoch, 3)
    monkeypatch.setattr("hamsi.estimator.__version__", "99")
    assert "after epoch 2" in softmax().fit(X, Y, checkpoint=every_epoch).report_.notes["Resumed"]


def test_settings_may_be_numpys_numbers(every_epoch):
    broken_off(softmax(solver=Hamsi(memory=np.int64(2))), (X, Y), every_epoch, 3)
    model = softmax(solver=Hamsi(memory=2)).fit(X, Y, checkpoint=every_epoch)
    assert model.report_.notes["Resumed"] == "from a checkpoint after epoch 2"


def test_a_warm_start_resumes_only_from_the_same_weights(every_epoch):
    def warm(first_seed):
        model = factorization(warm_start=True).set_params(random_state=first_seed)
        return model.fit(RATINGS[0][:9000]).set_params(random_state=0)

    data = *RATINGS, None, None
    with pytest.raises(CrashError):
        warm(0).fit(*data, validation=ratings()[1], checkpoint=every_epoch, callbacks=crash_at(3))
    with pytest.raises(ValueError, match="other weights to start from"):
        warm(1).fit(*data, validation=ratings()[1], checkpoint=every_epoch)
    assert_same_bits(
        warm(0).fit(*data, validation=ratings()[1], checkpoint=every_epoch),
        warm(0).fit(*data, validation=ratings()[1]),
    )


def test_a_drawn_seed_and_the_default_threads_carry_over(every_epoch, monkeypatch):
    make = partial(factorization, random_state=None, n_jobs=None)
    broken_off(make(), RATINGS, every_epoch, 3)
    heading = model_files.read(every_epoch.path, "checkpoint").facts["heading"]
    expected = make(random_state=heading["seed"], n_jobs=heading["parts"]).fit(*RATINGS)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_same_bits(make().fit(*RATINGS, checkpoint=every_epoch), expected)


def test_a_time_limit_pauses_a_fit(tmp_path):
    model = factorization(solver="sgd", max_epochs=10**6)
    epochs = []
    for _ in range(2):
        report = model.set_params(time_limit=0.1).fit(*RATINGS, checkpoint=tmp_path / "run").report_
        assert report.stop_reason is StopReason.TIME_LIMIT
        epochs.append([(record.epoch, record.seconds) for record in report.history])
    assert epochs[1][: len(epochs[0])] == epochs[0]


def test_a_file_that_is_no_whole_checkpoint_is_refused_and_kept(every_epoch):
    path = every_epoch.path
    model = softmax().fit(X, Y, checkpoint=path)
    whole = path.read_bytes()
    model.save(path)
    for content, problem in (
        (path.read_bytes(), "not a hamsi checkpoint"),
        (whole[:-9], "cut short"),
        (whole[:-1] + b"?", "damaged"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=problem):
            softmax().fit(X, Y, checkpoint=path)
        assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda it: it.facts.pop("state"), "it lacks 'state'"),
        (lambda it: it.facts["heading"].update(settings={}), "its estimator was None"),
        (lambda it: it.facts["heading"].update(parts=0), "parts"),
        (lambda it: it.facts["heading"].update(seed=-1), "seed"),
        (lambda it: it.facts["heading"].update(seed=2**64), "seed"),
        (lambda it: it.facts["heading"].update(slot="../a"), "slot"),
        (lambda it: it.facts["state"].update(finished="interrupted"), "does not finish"),
        (lambda it: it.facts["state"]["history"].pop(0), "lacks some epochs"),
        (lambda it: it.facts["state"]["history"].clear(), "lacks some epochs"),
        (lambda it: it.arrays["best"].fill(np.nan), "not finite"),
        (lambda it: it.arrays["best"].fill(1e200), "too large"),
        (lambda it: it.arrays["run.x"].fill(np.inf), "not finite"),
        (lambda it: it.arrays.update({"run.x": np.zeros(3)}), "does not fit this solver"),
    ],
)
def test_damage_behind_the_checksum_is_refused(damage, problem, every_epoch):
    model = softmax(max_epochs=3, early_stopping=True).fit(X, Y, checkpoint=every_epoch)
    damage(contents := model_files.read(every_epoch.path, "checkpoint"))
    model_files.write(every_epoch.path, contents, "checkpoint")
    with pytest.raises(ValueError, match=f"cannot resume from .*{problem}"):
        model.fit(X, Y, checkpoint=every_epoch)


def test_a_checkpoint_that_could_never_be_written_is_refused_at_once(tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        softmax().fit(X, Y, checkpoint=tmp_path / "absent" / "run", callbacks=crash_at(1))


@dataclass
class Descent:
    def start(self, objective, x, plan):
        self.objective, self.x = objective, x
        return self

    def advance(self, seconds_left):
        value, gradient = self.objective.value_and_gradient(self.x)
        self.x = self.x - gradient
        return Epoch(value)


@dataclass
class ResumableDescent(Descent):
    helper: object = field(default_factory=object)  # Its repr holds an address.

    def state(self):
        return {"x": self.x}

    def restore(self, state):
        self.x = state["x"]


def test_a_solver_written_in_python_resumes_if_it_has_a_state(every_epoch):
    with pytest.raises(TypeError, match=r"state\(\) and restore\(\)"):
        softmax(solver=Descent()).fit(X, Y, checkpoint=every_epoch)
    first, second = ResumableDescent(), ResumableDescent()
    broken_off(softmax(solver=first), (X, Y), every_epoch, 5)
    resumed = softmax(solver=second).fit(X, Y, checkpoint=every_epoch)
    assert_same_bits(resumed, softmax(solver=Descent()).fit(X, Y))
