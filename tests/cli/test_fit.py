import errno
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import hamsi
from hamsi import EarlyStopping, MatrixFactorization, Ratings
from hamsi.training.progress import Progress

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


@pytest.fixture(autouse=True)
def data(ratings, write_ratings):
    return write_ratings("all.dat", ratings)


def test_it_saves_and_scores_the_model_that_python_fits(hamsi_command, train, held_out):
    run = hamsi_command("fit all.dat -o model --test 0.1 --rank 4 --penalty 0.5 --solver als")
    expected = MatrixFactorization(4, penalty=0.5, solver="als").fit(train)
    assert run.code == 0
    np.testing.assert_array_equal(hamsi.load("model").user_factors_, expected.user_factors_)
    assert f"RMSE {expected.evaluate(held_out).test.rmse:.4f}" in run.out
    assert "by 400 users" in run.err
    assert "saved model" in run.err


def test_json_holds_the_report_on_a_test_file(hamsi_command, write_ratings, train, held_out):
    write_ratings("train.dat", train)
    write_ratings("test.dat", held_out)
    run = hamsi_command("fit train.dat --test test.dat --max-epochs 3 --seed 5 --format json -q")
    expected = MatrixFactorization(max_epochs=3, random_state=5).fit(train).evaluate(held_out)
    report = json.loads(run.out)
    assert report["test"]["metrics"]["rmse"] == expected.test.rmse
    assert report["stop_reason"] == "epoch limit"
    assert run.err == ""


def test_validation_chooses_the_epoch_and_is_no_test_score(hamsi_command):
    run = hamsi_command("fit all.dat -o m --validation 0.2 --patience 2 --penalty 0 --plot c.svg")
    report = hamsi.load("m").report_
    assert report.rule == EarlyStopping(patience=2)
    assert report.history[-1].epoch == report.delivered_epoch + 2
    assert report.validation_data.endswith("ratings, held out of the training data at random")
    assert report.validation_data in run.out
    assert "not a test score" in run.out
    assert "none yet; --test" in run.out
    assert "<svg" in Path("c.svg").read_text()


def test_hashed_test_and_validation_parts_both_get_their_share(hamsi_command, ratings):
    run = hamsi_command("fit all.dat --test 0.2 --validation 0.1 --split hash --format json")
    report = json.loads(run.out)
    validated = int(report["validation_data"].split()[0].replace(",", ""))
    assert validated == pytest.approx(0.08 * len(ratings), rel=0.1)
    assert len(ratings.split(0.2, by="hash")[1]) in report["test"]["counts"].values()


def test_the_same_command_again_says_that_it_resumed(hamsi_command):
    line = "fit all.dat --max-epochs 3 --validation 0.1 --checkpoint run -o model"
    assert "Resumed" not in hamsi_command(line).out
    first = hamsi.load("model")
    assert "from a checkpoint after epoch 3" in hamsi_command(line).out
    np.testing.assert_array_equal(hamsi.load("model").item_factors_, first.item_factors_)
    assert "its rank was 32, not 4" in hamsi_command(f"{line} --rank 4").error


def test_timestamps_are_read_only_when_needed(hamsi_command):
    rows = [f"{n % 3},{n},{n % 5},{n:02}/01/2020" for n in range(1, 11)]
    Path("dated.csv").write_text("\n".join(["user,item,rating,date", *rows]))
    assert hamsi_command("fit dated.csv").code == 0
    line = "fit dated.csv -o model --split time --test 0.2"
    assert "pass --date-format" in hamsi_command(line).error
    assert hamsi_command(f"{line} --date-format %d/%m/%Y").code == 0
    assert hamsi.load("model").item_ids_.tolist() == list(range(1, 9))


def test_a_warm_start_keeps_the_models_settings_and_id_types(hamsi_command, train):
    as_text = Ratings(train.users, train.items, train.values, ids="text")
    MatrixFactorization(3, penalty=2.0, n_jobs=7).fit(as_text).save("old")
    assert hamsi_command("fit all.dat --warm-start old -o new --max-epochs 1").code == 0
    new = hamsi.load("new")
    assert (new.rank, new.penalty, new.n_jobs, new.warm_start) == (3, 2.0, None, False)
    assert new.user_ids_[0] == "1"
    cold = MatrixFactorization(3, penalty=2.0, max_epochs=1).fit(train)
    assert new.report_.history[-1].objective < cold.report_.history[-1].objective


@pytest.mark.parametrize("options", ["", "--seed 7", "--split hash --seed 3"])
def test_a_warm_start_holds_out_nothing_that_the_earlier_model_learned(hamsi_command, options):
    first = hamsi_command("fit all.dat --test 0.1 --validation 0.1 -o first --format json")
    again = hamsi_command(
        f"fit all.dat --warm-start first --test 0.1 --validation 0.1 --format json {options}"
    )
    then, now = json.loads(first.out), json.loads(again.out)
    assert (now["test"]["counts"], now["test"]["left_out"]) == (then["test"]["counts"], 0)
    assert now["test"]["metrics"]["rmse"] == pytest.approx(
        then["test"]["metrics"]["rmse"], rel=0.01
    )
    assert now["chosen_on"].split()[0] == then["chosen_on"].split()[0]


@pytest.mark.parametrize("model", ["factorization", "popular"])
@pytest.mark.parametrize("held_out", ["--validation 0.1 --test 0.1", "--test 0.9 --split hash"])
def test_lists_hold_nothing_that_a_user_rated_in_the_file(hamsi_command, ratings, model, held_out):
    assert hamsi_command(f"fit all.dat --model {model} {held_out} -o served").code == 0
    lists = hamsi.load("served").recommend(ratings.user_ids, n=200)
    rated = set(zip(ratings.users.tolist(), ratings.items.tolist(), strict=True))
    assert len(lists) > 10_000
    assert rated.isdisjoint(zip(lists.users.tolist(), lists.items.tolist(), strict=True))


def test_a_fit_that_learned_nothing_fails_and_writes_nothing(hamsi_command, saved_model):
    before = Path("model").read_bytes()
    outcome = hamsi_command("fit all.dat --time-limit 1e-9 -o model --checkpoint run")
    assert outcome.code == 1
    assert "--time-limit ran out before the first epoch" in outcome.err
    assert (Path("model").read_bytes(), Path("run").exists()) == (before, False)


@pytest.mark.parametrize("replacing", [False, True])
def test_ctrl_c_keeps_the_model_and_replaces_none(hamsi_command, monkeypatch, ratings, replacing):
    def press_ctrl_c(self, record):
        if record.epoch == 2:
            raise KeyboardInterrupt

    expected = MatrixFactorization(max_epochs=2).fit(ratings)
    monkeypatch.setattr(Progress, "show", press_ctrl_c)
    if replacing:
        Path("m.hamsi").write_text("last night's")
    run = hamsi_command("fit all.dat -o m.hamsi")
    name = "m.interrupted-1.hamsi" if replacing else "m.hamsi"
    assert run.code == 130
    assert f"saved epoch 2 to {name}" in run.err
    np.testing.assert_array_equal(hamsi.load(name).item_factors_, expected.item_factors_)
    assert not replacing or Path("m.hamsi").read_text() == "last night's"


def test_the_readers_options_get_through(hamsi_command):
    text = "puan;film;kişi\n1.234,5;007;Işıl\n2,5;008;Çağrı\n"
    Path("sheet.csv").write_bytes(text.encode("cp1254"))
    line = "fit sheet.csv -o model --rating-column puan --item-column 1 --user-column 2"
    assert "--encoding" in hamsi_command(line).error
    assert hamsi_command(f"{line} --encoding cp1254 --decimal ,").code == 0
    model = hamsi.load("model")
    assert model.item_ids_.tolist() == ["007", "008"]
    assert model.mean_ == (1234.5 + 2.5) / 2


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_output_never_replaces_an_input_through_a_link(hamsi_command, data, link):
    before = data.read_bytes()
    link(data, "alias")
    assert "also an input" in hamsi_command("fit all.dat -o alias").error
    assert data.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o all.dat", "also an input"),
        ("-o old --warm-start old", "also an input"),
        ("-o held --test held", "also an input"),
        ("-o nowhere/model", "no folder"),
        ("-o .", "it is a folder"),
        ("--plot curve.txt", "must end in .png"),
        ("--test 10", "a fraction between 0 and 1"),
        ("--test missing.dat", "missing.dat"),
        ("--warm-start all.dat", "not a hamsi model"),
        ("--solver adamw", "solver must be one of"),
        ("--user-column who", "--user-column 'who' does not name"),
        ("--rnak 3", "--rnak"),
    ],
)
def test_bad_input_is_one_line_before_any_work(hamsi_command, data, options, cause):
    run = hamsi_command(f"fit all.dat {options}")
    assert cause in run.error
    assert len(run.err.splitlines()) == 1
    assert list(data.parent.iterdir()) == [data]


def test_a_read_only_folder_is_refused_before_any_work(hamsi_command, monkeypatch):
    # Permission bits would not stop a test that runs as root.
    refusal = Mock(side_effect=OSError(errno.EROFS, "Read-only file system"))
    monkeypatch.setattr("hamsi.io.atomic.TemporaryFile", refusal)
    run = hamsi_command("fit all.dat -o model")
    assert run.err == "hamsi: error: cannot write model: Read-only file system\n"
    refusal.assert_called_once_with(dir=Path.cwd())


def test_a_full_disk_is_an_error_that_names_the_file(hamsi_command, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    assert "No space: 'model'" in hamsi_command("fit all.dat -o model --max-epochs 1").error


def test_help_loads_nothing_heavy():
    code = "import sys, hamsi.cli; hamsi.cli.main(['fit', '--help']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "--warm-start" in words
    assert not {"numpy", "sklearn", "duckdb", "matplotlib"} & set(words)
