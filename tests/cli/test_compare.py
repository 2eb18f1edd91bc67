import json
from dataclasses import replace
from pathlib import Path

import pytest

from hamsi import Experiment, MatrixFactorization
from hamsi.cli import main


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def race(ratings, path, seeds=(0, 1, 2), **settings):
    contenders = {"ours": MatrixFactorization(4, **settings)}
    return Experiment(ratings, contenders, seeds=seeds, target=0.1).run(path)


def test_a_real_loss_of_accuracy_is_worse(ratings, capsys):
    race(ratings, "old.json")
    race(ratings, "same.json")
    race(ratings, "new.json", penalty=5)
    assert main(["compare", "old.json", "same.json", "--score-only"]) == 0
    assert main(["compare", "old.json", "new.json", "--score-only"]) == 3
    assert "ours: penalty was 1.0, and is now 5" in capsys.readouterr().out
    assert main(["compare", "old.json", "new.json", "--score-only", "--score-threshold", "1"]) == 0


def test_each_other_outcome_has_its_own_exit_code(ratings, capsys):
    results = race(ratings, "old.json", seeds=[0])
    race(ratings[1:], "other.json", seeds=[0])
    replace(results, trials=()).save("empty.json")
    Path("junk.json").write_text("{}")
    assert main(["compare", "old.json", "old.json", "--table", "markdown"]) == 4
    assert capsys.readouterr().out.startswith("**Verdict: too noisy**")
    assert main(["compare", "old.json", "other.json"]) == 5
    assert main(["compare", "old.json", "empty.json"]) == 3
    assert main(["compare", "old.json", "junk.json"]) == 1
    assert main(["compare", "old.json"]) == 2


def test_json_for_github_action_benchmark(ratings):
    (trial,) = race(ratings, "old.json", seeds=[0]).trials
    main(["compare", "old.json", "old.json", "--action-json", "action.json"])
    entries = json.loads(Path("action.json").read_text())
    # The target was missed, and JSON has no infinity.
    assert [(each["name"], each["unit"], each["value"]) for each in entries] == [
        ("ratings / ours / test RMSE", "rmse", trial.last.scores["rmse"]),
        ("ratings / ours / whole fit", "s", trial.last.seconds),
    ]
    assert main(["compare", "old.json", "old.json", "--action-json", "old.json"]) == 1
