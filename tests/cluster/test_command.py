"""`mpiexec hamsi fit --mpi`, and jobs that are killed."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import hamsi
from fitted import weights_of
from hamsi.cli import main
from small_data import frame, ratings, table


@pytest.fixture
def fit(mpiexec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda processes, line: mpiexec(processes, "-m", "hamsi", "fit", "--mpi", *line.split())


def fit_alone(line):
    assert main(["fit", *line.split(), "-o", "alone"]) == 0
    return hamsi.load("alone")


def write(name, part):
    pd.DataFrame({"user": part.users, "item": part.items, "rating": part.values}).to_csv(
        name, index=False
    )


def test_one_file_of_ratings_is_dealt_out(fit, capsys):
    write("all.csv", ratings(text=True)[0])
    line = "all.csv --solver lbfgs --max-epochs 5 --test 0.1 --validation 0.1 --format json"
    job = fit(3, f"{line} -o model")
    assert job.returncode == 0, job.stderr
    assert job.stderr.count("hamsi: read ") == 1
    assert_allclose(weights_of(hamsi.load("model")), weights_of(fit_alone(line)), atol=1e-3)
    report, expected = json.loads(job.stdout), json.loads(capsys.readouterr().out)
    assert report["test"]["metrics"] == pytest.approx(expected["test"]["metrics"], rel=1e-4)
    assert report["notes"]["Processes"] == "3"


def test_each_process_reads_its_own_ratings(fit, tmp_path):
    train, test = ratings()
    for name, part in {"0": train[:5000], "1": train[5000:], "all": train, "test": test}.items():
        write(f"{name}.csv", part)
    for name in "1", "all":  # One id turns the column to text, but only one process sees it.
        with (tmp_path / f"{name}.csv").open("a") as file:
            file.write("newcomer,1,4\n")
    options = "--solver lbfgs --max-epochs 5 --validation test.csv"
    job = fit(2, f"{{rank}}.csv {options} -o model")
    assert job.returncode == 0, job.stderr
    model, expected = hamsi.load("model"), fit_alone(f"all.csv {options}")
    assert_array_equal(model.user_ids_, expected.user_ids_)
    assert_allclose(weights_of(model), weights_of(expected), atol=1e-3)


def test_files_of_sparse_rows_need_not_each_show_every_column(fit):
    X, y = table()
    X, y = X.copy(), np.unique(y, return_inverse=True)[1]
    X[:1000, [0, -1]] = 0
    for name, rows in {"0": slice(1000), "1": slice(1000, None), "all": slice(None)}.items():
        dump_svmlight_file(X[rows], y[rows], f"{name}.svm")
    dump_svmlight_file(X[::9] * 2, y[::9], "test.svm")
    options = "--model softmax --test test.svm"
    job = fit(2, f"{{rank}}.svm {options} -o model")
    assert job.returncode == 0, job.stderr
    assert_allclose(hamsi.load("model").coef_, fit_alone(f"all.svm {options}").coef_, atol=0.02)


def test_one_table_with_blanks_and_text_is_dealt_out(fit):
    columns, y = frame()
    columns.assign(label=y).to_csv("all.csv", index=False)
    line = "all.csv --model softmax --categorical size"
    job = fit(2, f"{line} -o model")
    assert job.returncode == 0, job.stderr
    found, expected = (
        model.predict_proba(columns) for model in (hamsi.load("model"), fit_alone(line))
    )
    assert_allclose(found, expected, atol=0.01)


def test_a_column_of_categories_in_one_file_is_so_in_all(fit, tmp_path):
    for rank, codes in enumerate([("007", "7"), ("007", "x")]):
        rows = (f"{codes[n % 2]},{n % 2}\n" for n in range(100))
        (tmp_path / f"{rank}.csv").write_text("code,label\n" + "".join(rows))
    job = fit(2, "{rank}.csv --model softmax -o model")
    assert job.returncode == 0, job.stderr
    assert hamsi.load("model").predict({"code": ["007", "7", "x"]}).tolist() == [0, 1, 1]


def test_the_mpiexec_of_another_library_is_refused():
    command = [sys.executable, "-m", "hamsi", "fit", "--mpi", "all.csv"]
    environment = os.environ | {"OMPI_COMM_WORLD_SIZE": "4"}
    job = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert "4 processes were started, but each is alone" in job.stderr


@pytest.mark.parametrize(
    ("processes", "options", "message"),
    [
        (2, "", "1.csv: line 3: "),
        (1, "", "no process would read 1.csv"),
        (2, "-o 1.csv", "it is also an input"),
        (2, "--solver als", 'use --solver "hamsi" or "lbfgs"'),
    ],
)
def test_a_failure_ends_the_job_with_one_message(fit, tmp_path, processes, options, message):
    write("0.csv", ratings()[0])
    (tmp_path / "1.csv").write_text("1,2,3\n1,3,4\n2,2,five\n")
    job = fit(processes, f"{{rank}}.csv --checkpoint model {options}")
    assert job.returncode == 1
    (line,) = job.stderr.splitlines()
    assert line.startswith("hamsi: error: ")
    assert message in line
    assert not (tmp_path / "model").exists()


def test_ctrl_c_to_mpiexec_saves_the_model_and_says_so_once(mpiexec, tmp_path, monkeypatch):
    def press_after_an_epoch(job):
        next(line for line in job.stderr if line.startswith("epoch"))
        job.send_signal(signal.SIGINT)

    monkeypatch.chdir(tmp_path)
    dump_svmlight_file(table()[0], np.arange(2500) % 2, "all.svm")
    line = "-m hamsi fit --mpi all.svm -v -o model --model mlp --max-epochs 99999 --patience 99999"
    job = mpiexec(2, *line.split(), meanwhile=press_after_an_epoch)
    assert job.stderr.count("hamsi: error: interrupted") == 1
    assert hamsi.load("model").report_.stop_reason is hamsi.StopReason.INTERRUPTED


KILLED_BEFORE_A_RENAME = """
import itertools, os, pathlib, signal, sys
from mpi4py import MPI
from hamsi.cli import main

renames, rename = itertools.count(1), pathlib.Path.replace

def rename_or_die(scratch, target):
    if next(renames) == 3 and MPI.COMM_WORLD.rank == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    rename(scratch, target)

pathlib.Path.replace = rename_or_die
sys.exit(main(sys.argv[1:]))
"""


def test_a_job_killed_between_two_processes_saves_resumes_to_the_same_bits(fit, mpiexec, tmp_path):
    write("all.csv", ratings()[0])
    line = "all.csv -v -o model --checkpoint run --checkpoint-every 0"
    assert mpiexec(2, "-c", KILLED_BEFORE_A_RENAME, "fit", "--mpi", *line.split()).returncode != 0
    assert not (tmp_path / "model").exists()
    job = fit(2, line)
    assert job.stderr.splitlines()[1].startswith("epoch 3 ")
    assert fit(2, "all.csv -o unbroken").returncode == 0
    assert_array_equal(weights_of(hamsi.load("model")), weights_of(hamsi.load("unbroken")))
    assert not list(tmp_path.glob(".*"))
