import csv
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris

import hamsi
from hamsi import LinearSVM, SoftmaxRegression

IRIS = load_iris()
X, LABELS = IRIS.data.astype(np.float32), IRIS.target_names[IRIS.target]


def write_csv(name, header, *columns):
    with Path(name).open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *zip(*columns, strict=True)])


def rows_of(run):
    assert run.code == 0, run.err
    return list(csv.DictReader(run.out.splitlines()))


@pytest.fixture
def command(hamsi_command):
    write_csv("iris.csv", [*"abcd", "label"], *X.T, LABELS)
    return hamsi_command


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--model softmax --solver auto", SoftmaxRegression()),
        (
            "--model svm --alpha 0.1 --loss squared-hinge --no-intercept --solver newton",
            LinearSVM(0.1, loss="squared_hinge", fit_intercept=False, solver="newton"),
        ),
        ("--model svm --class-weight balanced", LinearSVM(class_weight="balanced")),
    ],
)
def test_fit_gives_the_estimators_model(command, options, expected):
    run = command(f"fit iris.csv -o model {options}")
    assert "read 150 rows of 4 features in 3 classes" in run.err
    assert "warning" not in run.err
    model = hamsi.load("model")
    assert model.get_params() == expected.get_params()
    np.testing.assert_array_equal(model.coef_, expected.fit(X, LABELS).coef_)
    assert model.feature_names_in_.tolist() == [*"abcd"]


def test_held_out_rows(command):
    run = command("fit iris.csv --model softmax --test 0.2 --validation 0.25 --format json")
    report = json.loads(run.out)
    assert report["test"]["counts"] == {"rows": 30}
    assert report["test"]["metrics"]["accuracy"] > 0.85
    assert report["validation_data"].startswith("30 validation rows")

    write_csv("test.csv", ["label", *"dcba"], LABELS[::7], *(IRIS.data[::7, ::-1] + 0.01).T)
    run = command("fit iris.csv --model softmax --test test.csv --format json -o model")
    expected = SoftmaxRegression().fit(X, LABELS).evaluate(IRIS.data[::7] + 0.01, LABELS[::7])
    assert json.loads(run.out)["test"]["metrics"] == expected.test.metrics
    assert "warning" not in run.err


def test_a_warm_start_keeps_its_kind_settings_and_columns(command):
    command("fit iris.csv --model softmax --alpha 0.01 -o old")
    write_csv("turned.csv", ["label", *"dcba"], LABELS, *X[:, ::-1].T)
    assert command("fit turned.csv --warm-start old -o new").code == 0
    old, new = hamsi.load("old"), hamsi.load("new")
    assert new.feature_names_in_.tolist() == [*"abcd"]
    np.testing.assert_allclose(new.coef_, old.coef_, atol=0.02)
    assert len(new.report_.history) < len(old.report_.history)
    assert "start's model is softmax" in command("fit iris.csv --warm-start old --model svm").error


def test_predict_matches_columns_by_name(command):
    command("fit iris.csv --model softmax -o model")
    write_csv("new.csv", ["note", *"dcba"], LABELS, *X[:, ::-1].T)
    run = command("predict model new.csv --probabilities")
    rows, expected = rows_of(run), SoftmaxRegression().fit(X, LABELS)
    assert run.err == ""
    assert [row["label"] for row in rows] == expected.predict(X).tolist()
    written = [[row[f"p_{name}"] for name in IRIS.target_names] for row in rows]
    np.testing.assert_array_equal(np.float64(written), expected.predict_proba(IRIS.data))

    write_csv("short.csv", [*"abd"], *X[:, :3].T)
    assert "lacks the model's columns ['c']" in command("predict model short.csv").error


def test_probabilities_of_labels_that_differ_only_in_case(command):
    labels = np.array(["A", "a", 'q"'])[IRIS.target]
    write_csv("odd.csv", [*"abcd", "y"], *X.T, labels)
    command("fit odd.csv --model softmax -o model")
    rows = rows_of(command("predict model odd.csv --probabilities"))[::50]
    assert [row["label"] for row in rows] == ["A", "a", 'q"']
    written = [[float(row[name]) for name in ("p0_A", "p1_a", "p2_q_")] for row in rows]
    np.testing.assert_allclose(written, np.eye(3), atol=0.05)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_files_keep_the_training_files_first_index(command, zero_based):
    later = X * np.float32([0, 1, 1, 0])
    dump_svmlight_file(X, IRIS.target, "train", zero_based=zero_based)
    dump_svmlight_file(later, IRIS.target, "later", zero_based=zero_based)
    command("fit train --model softmax --alpha 0.01 -o model")
    expected = SoftmaxRegression(0.01).fit(X, IRIS.target).predict(later)
    assert [int(row["label"]) for row in rows_of(command("predict model later"))] == list(expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit iris.csv --alpha 0", "--alpha is not an option of a factorization model"),
        ("fit iris.csv --no-intercept", "--no-intercept is not an option"),
        ("fit iris.csv --target label", "--target is not an option"),
        ("fit iris.csv --model svm --rank 3", "--rank is not an option of an svm model"),
        ("fit iris.csv --model svm --user-column a", "--user-column is not an option"),
        ("fit iris.csv --model softmax --loss hinge", "--loss is not an option"),
        ("fit iris.csv --model svm --ignore label", "choose with --target"),
        ("fit iris.csv --model svm --target 0", "choose the labels with --target"),
        ("fit iris.csv --model svm -o iris.csv", "iris.csv"),
        ("predict svm iris.csv --probabilities", "fit with --model softmax"),
        ("predict svm iris.csv --no-clip", "--no-clip is not an option"),
        ("predict model iris.csv --probabilities", "--probabilities is not an option"),
    ],
)
def test_refusals(command, saved_model, line, message):
    LinearSVM(1.0).fit(X, LABELS).save("svm")
    assert message in command(line).error


def test_a_regressor_is_fitted_tested_and_applied(command):
    targets = np.round(X[:, 3] * 10.5, 2).astype(float)
    write_csv("widths.csv", [*"abc", "target"], *X[:, :3].T, targets)
    run = command("fit widths.csv --model mlp-regressor --hidden 32 --test 0.2 -o model")
    assert "(30 rows)" in run.out
    predicted = [float(row["prediction"]) for row in rows_of(command("predict model widths.csv"))]
    assert np.sqrt(np.mean((predicted - targets) ** 2)) < 0.4 * targets.std()
    assert (
        "--class-weight"
        in command("fit widths.csv --model mlp-regressor --class-weight none").error
    )
    assert "line 2" in command("fit iris.csv --model mlp-regressor").error
    assert "model of ratings" in command("recommend model").error


def test_an_unknown_encoding_is_one_line(command):
    assert "unknown encoding: nope" in command("fit iris.csv --model svm --encoding nope").error
