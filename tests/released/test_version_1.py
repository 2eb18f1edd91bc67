"""What users stored with version 1 of the formats opens whole, and gives what it gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hamsi
from hamsi import estimator
from hamsi.cli import main
from hamsi.experiments import Results

FOLDER = Path(__file__).parent / "version-1"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
X, LABELS = EXPECTED["x"], EXPECTED["labels"]
TABLE = {"age": X[:, 0], "city": EXPECTED["city"]}
RATINGS = hamsi.Ratings(EXPECTED["users"], EXPECTED["items"], EXPECTED["values"])
TEXT_RATINGS = hamsi.Ratings(
    np.char.add("u", EXPECTED["users"].astype(str)),
    np.char.add("ş", EXPECTED["items"].astype(str)),
    EXPECTED["values"],
)
OUTPUTS = {
    "ratings": lambda model: model.predict(RATINGS),
    "ratings-text": lambda model: model.predict(TEXT_RATINGS),
    "ratings-unseen": lambda model: model.predict(RATINGS),
    "svm": lambda model: model.decision_function(X),
    "softmax": lambda model: model.decision_function(X),
    "mlp": lambda model: model.predict_proba(X),
    "mlp-regressor": lambda model: model.predict(X),
    "table": lambda model: model.predict_proba(TABLE),
}
FIVE_EPOCHS = {"n_jobs": 1, "max_epochs": 5}
VALIDATED_FITS = {
    "validated-ratings": (hamsi.MatrixFactorization(4, tol=0, **FIVE_EPOCHS), [RATINGS], 0.1),
    "validated-mlp": (hamsi.MLPClassifier((8,), **FIVE_EPOCHS), [X, LABELS], None),
    "validated-regressor": (hamsi.MLPRegressor((8,), **FIVE_EPOCHS), [X, X[:, 0]], None),
    "validated-table": (
        hamsi.TableClassifier(hamsi.SoftmaxRegression(**FIVE_EPOCHS)),
        [TABLE, LABELS],
        0.2,
    ),
}


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """A copy of a checkpoint, which any CPU may resume though an x86-64-v4 one wrote it."""
    monkeypatch.setattr(estimator, "LEVEL", "x86-64-v4")
    return lambda name: shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path)


def test_every_file_has_a_test():
    tested = {*OUTPUTS, *VALIDATED_FITS, "epoch-5-of-12", "command", "report", "results"}
    assert {path.stem for path in FOLDER.iterdir()} == tested | {"expected", "validation-errors"}


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_model_gives_its_outputs_also_once_saved_again(name, tmp_path):
    model = hamsi.load(FOLDER / f"{name}.hamsi")
    assert_allclose(OUTPUTS[name](model), EXPECTED[name], rtol=1e-5, atol=1e-5)
    assert model.report_.delivered.epoch == model.report_.delivered_epoch
    model.save(tmp_path / "again.hamsi")
    again = hamsi.load(tmp_path / "again.hamsi")
    assert_array_equal(OUTPUTS[name](again), OUTPUTS[name](model))
    assert again.report_ == model.report_


@pytest.mark.parametrize("name", ["ratings", "ratings-text"])
def test_a_factorization_gives_its_lists(name):
    lists = hamsi.load(FOLDER / f"{name}.hamsi").recommend(n=3)
    assert lists.items.tolist() == EXPECTED[f"{name}-lists"].tolist()


def test_the_report_opens_and_is_that_of_its_model():
    text = (FOLDER / "report.json").read_text("utf-8")
    report, stored = hamsi.Report.from_json(text), json.loads(text)
    assert report == hamsi.load(FOLDER / "ratings-unseen.hamsi").report_
    del stored["used_data"]  # These hashes gave way to the model's own record of its data.
    assert json.loads(report.to_json()) == stored


@pytest.mark.parametrize(("name", "data"), [("ratings", RATINGS), ("ratings-text", TEXT_RATINGS)])
def test_a_factorization_knows_the_ratings_that_it_learned_from(name, data):
    with pytest.raises(ValueError, match="learned from all of these ratings"):
        hamsi.load(FOLDER / f"{name}.hamsi").evaluate(data[::3])


@pytest.mark.parametrize(
    ("name", "data"),
    [("ratings-unseen", [RATINGS]), ("command", [RATINGS]), ("svm", [X, LABELS])],
)
def test_a_model_without_a_whole_record_says_that_it_cannot_check(name, data):
    with pytest.warns(UserWarning, match="cannot check"):
        assert "cannot check" in str(hamsi.load(FOLDER / f"{name}.hamsi").evaluate(*data))


def test_the_results_keep_every_trial(tmp_path):
    results = Results.load(FOLDER / "results.json")
    results.save(tmp_path / "again.json")
    stored, again = (
        json.loads(path.read_text("utf-8"))
        for path in (FOLDER / "results.json", tmp_path / "again.json")
    )
    assert again == stored
    assert "HAMSI" in results.to_text()


def test_a_checkpoint_resumes_to_the_end_of_an_unbroken_fit(checkpoint):
    model = hamsi.MatrixFactorization(
        4, solver="hamsi", penalty=1.0, tol=0, n_jobs=1, max_epochs=12
    )
    unbroken = model.fit(RATINGS).predict(RATINGS)
    model.fit(RATINGS, checkpoint=checkpoint("epoch-5-of-12"))
    assert model.report_.notes["Resumed"] == "from a checkpoint after epoch 5"
    assert len(model.report_.history) == 12
    assert_allclose(model.predict(RATINGS), unbroken, atol=1e-2)


@pytest.mark.filterwarnings("ignore:.*before it converged")
@pytest.mark.parametrize("name", VALIDATED_FITS)
def test_a_checkpoint_resumes_on_the_rows_that_it_held_out(name, checkpoint):
    model, data, validation = VALIDATED_FITS[name]
    path = checkpoint(name)
    # The second fit resumes from what the first one saved, in today's format.
    for _ in range(2):
        report = model.fit(*data, validation=validation, checkpoint=path).report_
        assert "Resumed" in report.notes
        errors = [record.validation_error for record in report.history]
        assert_allclose(errors, np.load(FOLDER / "validation-errors.npz")[name], rtol=1e-3)


def test_the_same_command_resumes(checkpoint, tmp_path, capsys):
    data, output = tmp_path / "ratings.csv", tmp_path / "model.hamsi"
    np.savetxt(data, np.column_stack([RATINGS.users, RATINGS.items, RATINGS.values]), "%d", ",")
    options = [
        "--rank",
        "4",
        "--threads",
        "1",
        "--test",
        "0.1",
        "--validation",
        "0.1",
        "--checkpoint",
    ]
    assert main(["fit", str(data), *options, checkpoint("command"), "-o", str(output)]) == 0
    assert "Resumed" in capsys.readouterr().out
    then, now = hamsi.load(FOLDER / "command.hamsi"), hamsi.load(output)
    assert_allclose(now.predict(RATINGS), then.predict(RATINGS), atol=1e-5)
