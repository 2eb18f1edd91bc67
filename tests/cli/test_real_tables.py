import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hamsi
from hamsi import SoftmaxRegression, TableClassifier

random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "age": np.where(random.random(200) < 0.1, np.nan, random.normal(50, 10, 200).round(1)),
        "city": random.choice(["Rize", "İzmir", None], 200),
        "code": random.choice(["007", "7"], 200),
        "ward": random.choice([3, 12], 200),
    }
)
TABLE["label"] = 1 * ((TABLE.age.fillna(50) - 50) / 5 + random.logistic(size=200) > 0)
FIT = "fit --model softmax -o model --categorical ward"


@pytest.fixture(scope="module")
def expected():
    return TableClassifier(SoftmaxRegression(), categorical=["ward"]).fit(TABLE, "label")


@pytest.fixture
def command(hamsi_command):
    TABLE.to_csv("table.csv", index=False)
    return hamsi_command


@pytest.mark.parametrize(
    "write",
    [
        lambda: TABLE.to_csv("data", index=False),
        lambda: TABLE.to_csv("data", sep=";", decimal=",", na_rep="N/A"),
        lambda: TABLE.to_parquet("data"),
    ],
    ids=["plain", "decimal commas", "parquet"],
)
def test_fit_gives_the_same_model_as_python(command, expected, write):
    write()
    run = command(f"{FIT} data")
    assert "'city' (3), 'code' (2), 'ward' (2)" in run.out, run.err
    model = hamsi.load("model")
    assert model.encoding_ == expected.encoding_
    assert_allclose(model.predict_proba(TABLE), expected.predict_proba(TABLE), atol=1e-5)


def test_predict_matches_names_and_takes_blanks_and_unseen_categories(command, expected):
    command(f"{FIT} table.csv")
    Path("new.csv").write_text("ward,note,code,city,age\n12,x,7,Muş,\n,,7,Rize,61.5\n", "utf-8")
    rows = csv.DictReader(command("predict model new.csv --probabilities").out.splitlines())
    new = {"ward": [12, None], "code": ["7", "7"], "city": ["Muş", "Rize"], "age": [None, 61.5]}
    assert_allclose([float(row["p_1"]) for row in rows], expected.predict_proba(new)[:, 1], 1e-4)


def test_held_out_files_teach_nothing_and_the_training_file_is_no_test(command, expected):
    TABLE[:50].assign(city="Muş").to_csv("other.csv", index=False)
    run = command(f"{FIT} table.csv --test other.csv --format json")
    assert hamsi.load("model").encoding_ == expected.encoding_
    scores = expected.evaluate(TABLE[:50].assign(city="Muş"), "label").test
    assert json.loads(run.out)["test"]["metrics"] == pytest.approx(scores.metrics, abs=1e-4)
    assert "this is the training data" in command(f"{FIT} table.csv --test table.csv").error


def test_fractions_and_a_markdown_report(command):
    run = command(f"{FIT} table.csv --test 0.25 --validation 0.2 --format markdown")
    assert "| Chosen on | 30 validation rows, held out of the training data, by class |" in run.out
    assert "| Log loss | " in run.out


def test_a_warm_start_keeps_the_columns_and_takes_new_settings(command, expected):
    command(f"{FIT} table.csv")
    TABLE[:100].to_csv("half.csv", index=False)
    assert command("fit half.csv --warm-start model --alpha 0.5 -o next").code == 0
    model = hamsi.load("next")
    assert model.encoding_ == expected.encoding_
    assert (model.classifier.alpha, model.classifier.warm_start) == (0.5, False)


def test_prepare_lets_a_model_of_plain_numbers_take_blanks(command):
    TABLE[["age", "ward", "label"]].dropna().to_csv("full.csv", index=False)
    command("fit full.csv --model svm -o plain")
    assert "first fitted with --prepare" in command("predict plain table.csv").error
    command("fit full.csv --model svm --prepare -o model")
    assert len(command("predict model table.csv").out.splitlines()) == 201


def test_stray_text_among_numbers_names_its_line(command):
    command(f"{FIT} table.csv")
    TABLE.assign(age=[1.5, None, "old", *TABLE.age[3:]]).to_csv("bad.csv", index=False)
    problem = "line 4: the 'age' cell 'old' is not a number"
    assert problem in command("predict model bad.csv").error
    assert problem in (error := command(f"{FIT} bad.csv").error)
    assert "name it in --categorical" in error
    assert "is missing" in command("fit table.csv --model svm --no-prepare").error


def test_a_network_takes_its_options_and_the_same_route(command):
    options = "--hidden 16,8 --drop-rate 0.5 --input-drop-rate 0.1 --batch-size 32"
    run = command(f"fit table.csv --model mlp {options} --threads 1 -o model")
    assert "validation rows, held out of the training data" in run.out, run.err
    network = hamsi.MLPClassifier(
        (16, 8), drop_rate=0.5, input_drop_rate=0.1, batch_size=32, n_jobs=1
    )
    expected = TableClassifier(network).fit(TABLE, "label").predict_proba(TABLE)[:, 1]
    assert hamsi.load("model").classifier.get_params() == network.get_params()
    rows = csv.DictReader(command("predict model table.csv --probabilities").out.splitlines())
    assert_allclose([float(row["p_1"]) for row in rows], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("svm --drop-rate 0.5", "--drop-rate is not an option of an svm model"),
        ("mlp --no-intercept", "--no-intercept is not an option of an mlp model"),
        ("mlp --hidden 8x4", "as in 256,128"),
        ("mlp --drop-rate 1", "the chance that a unit is dropped"),
    ],
)
def test_a_networks_options_are_checked(command, options, message):
    assert message in command(f"fit table.csv --model {options}").error
