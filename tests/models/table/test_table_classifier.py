import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import hamsi
from hamsi import LinearSVM, MLPClassifier, SoftmaxRegression, TableClassifier
from hamsi.io import model_files

CLASSIFIERS = [LinearSVM(), SoftmaxRegression(), MLPClassifier()]


def patients(rows, seed):
    random = np.random.default_rng(seed)
    age, income = random.normal(50, 10, rows), random.normal(5e4, 1e4, rows)
    city = random.choice(["Rize", "İzmir", "Van", None], rows)
    risk = (age - 50) / 5 + 3 * (city == "Van") + random.logistic(size=rows)
    age[random.random(rows) < 0.1] = np.nan
    table = pd.DataFrame({"city": city, "age": age, "income": income})
    return table, np.where(risk > 0.5, "ill", "well")


X, Y = patients(400, 0)
X_TEST, Y_TEST = patients(300, 1)


@pytest.fixture(scope="module")
def model():
    return TableClassifier(SoftmaxRegression(alpha=0.01, tol=1e-9)).fit(X, Y)


def test_it_equals_scikit_learns_pipeline(model):
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["age", "income"]),
        (MissingIndicator(), ["age"]),
        (OneHotEncoder(handle_unknown="ignore"), ["city"]),
    )
    peer = make_pipeline(steps, LogisticRegression(C=1 / (0.01 * len(Y)), tol=1e-9)).fit(X, Y)
    later = X_TEST.replace("Rize", "never seen")
    later.loc[:9, "income"] = np.nan
    assert_allclose(model.predict_proba(later), peer.predict_proba(later), atol=1e-3)
    assert model.get_feature_names_out().tolist() == [
        *("age", "age is blank", "income"),
        *("city is blank", "city=Rize", "city=Van", "city=İzmir"),
    ]


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda table: pl.from_pandas(table).with_columns(pl.col("city").cast(pl.Categorical)),
        lambda table: pl.from_pandas(table).to_dict(as_series=False),
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("series"),
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"city": "category"}),
        lambda table: table.astype(object).fillna("N/A").astype(str),
    ],
)
def test_every_kind_of_table_gives_the_same_features(model, convert):
    again = TableClassifier(SoftmaxRegression()).fit(convert(X), Y)
    assert again.encoding_ == model.encoding_
    assert_array_equal(model.encode(convert(X_TEST)), model.encode(X_TEST))


def test_columns_are_matched_by_name(model):
    shuffled = X_TEST[["income", "age", "city"]].assign(note=[[1]] * len(X_TEST))
    assert_array_equal(model.predict_proba(shuffled), model.predict_proba(X_TEST))
    with pytest.raises(ValueError, match=r"lacks the columns \['age'\]"):
        model.predict(X_TEST.drop(columns="age"))
    with pytest.raises(TypeError, match="matched by name"):
        model.predict(X_TEST.to_numpy())


def test_labels_may_name_a_column_which_is_then_no_feature(model):
    named = TableClassifier(model.classifier).fit(X.assign(state=Y), "state")
    assert named.feature_names_in_.tolist() == ["city", "age", "income"]
    test = X_TEST.assign(state=Y_TEST)
    assert named.evaluate(test, "state").test == model.evaluate(X_TEST, Y_TEST).test


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=str)
def test_any_classifier_learns_and_comes_back_from_its_file(classifier, tmp_path):
    model = TableClassifier(classifier, max_categories=9).fit(X, Y)
    scores = model.evaluate(X_TEST, Y_TEST).test
    assert scores.accuracy == model.score(X_TEST, Y_TEST) > 0.75
    assert hasattr(model, "predict_proba") == hasattr(classifier, "predict_proba")
    assert not hasattr(classifier, "report_")
    model.save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    for loaded in (hamsi.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (repr(loaded), loaded.report_) == (repr(model), model.report_)
        assert_array_equal(loaded.decision_function(X_TEST), model.decision_function(X_TEST))
        with pytest.raises(ValueError, match="this is the training data"):
            loaded.evaluate(X, Y)


@pytest.mark.parametrize(
    ("kind", "early_stopping", "validation"),
    [
        (MLPClassifier, "auto", None),
        (SoftmaxRegression, True, None),
        (SoftmaxRegression, "auto", 0.3),
        (SoftmaxRegression, "auto", ShuffleSplit(1, test_size=0.25)),
    ],
)
def test_nothing_is_learned_from_held_out_rows(kind, early_stopping, validation):
    class Watched(kind):
        def _problem(self, split, job):
            self.split = split
            return super()._problem(split, job)

    model = TableClassifier(Watched(early_stopping=early_stopping, random_state=None))
    model.fit(X, Y, validation=validation)
    split = model.classifier_.split
    income = split.training.features[:, 2]
    assert (income.mean(), income.std()) == pytest.approx((0, 1), abs=1e-6)
    held_out = f"{len(split.validation)} validation rows, held out of the training data"
    assert model.report_.chosen_on.startswith(held_out)
    assert model.report_.chosen_on.endswith(("by class", "by ShuffleSplit"))


def test_a_validation_table_teaches_nothing_and_is_no_test(model):
    held_out = X_TEST.replace("Rize", "Muş")
    validated = TableClassifier(LinearSVM()).fit(X, Y, X_val=held_out, y_val=Y_TEST)
    assert validated.encoding_ == model.encoding_
    with pytest.raises(ValueError, match="this is the validation data"):
        validated.evaluate(held_out, Y_TEST)


def test_rows_of_weight_zero_teach_nothing(model):
    both, labels = pd.concat([X, X_TEST.assign(city="Muş")]), np.r_[Y, Y_TEST]
    weighted = TableClassifier(LinearSVM()).fit(both, labels, np.arange(700) < 400)
    assert weighted.encoding_ == model.encoding_


@pytest.mark.parametrize("seed", range(4))
def test_a_weight_acts_as_repeated_rows(seed):
    random = np.random.default_rng(seed)
    weights = random.choice(4, len(Y), p=[0.3, 0.3, 0.2, 0.2])
    table = X.assign(
        ward=[f"w{it}" for it in random.integers(0, 30, len(Y))],
        id=[f"p{it}" for it in range(len(Y))],
        dose=np.where(weights == 0, "007", random.integers(1, 9, len(Y)).astype(str)),
        note=np.where(weights == 0, 1, np.nan),
        grade=np.where(weights >= 2, random.choice(["a", "b"], len(Y)), "1"),
    )
    rows = np.arange(len(Y)).repeat(weights)
    model = TableClassifier(SoftmaxRegression(alpha=0.01, tol=1e-9), max_categories=12)
    weighted, repeated = clone(model).fit(table, Y, weights), model.fit(table.iloc[rows], Y[rows])
    assert weighted.encoding_.categories == repeated.encoding_.categories
    assert_allclose(weighted.encode(table), repeated.encode(table), atol=1e-6)
    assert_allclose(weighted.predict_proba(table), repeated.predict_proba(table), atol=1e-3)


def test_small_equal_weights_change_nothing(model):
    light = clone(model).fit(X, Y, np.full(len(Y), 2.0**-20))
    assert_allclose(light.encode(X_TEST), model.encode(X_TEST), atol=1e-6)


@pytest.mark.parametrize("most", [2, 5, 20, 64])
def test_the_common_categories_are_scikit_learns(most):
    wards = np.random.default_rng(most).geometric(0.15, len(Y)).astype(str)
    model = TableClassifier(LinearSVM(), categorical=["ward"], max_categories=most)
    peer = OneHotEncoder(min_frequency=2, max_categories=most, sparse_output=False)
    features = sparse.csr_array(model.fit({"ward": wards}, Y).encode({"ward": wards}))
    assert_array_equal(features.toarray(), peer.fit_transform(wards[:, None]))


def test_ids_make_few_features_or_none():
    rows = np.arange(len(Y))
    table = {
        "id": [f"p{row}" for row in rows],
        "ward": np.where(rows < 200, rows % 49, 100 + rows // 2),
        "empty": [None] * len(Y),
    }
    model = TableClassifier(LinearSVM(), categorical=["ward"], max_categories=50).fit(table, Y)
    assert set(model.get_feature_names_out()) == {"ward is rare", *(f"ward={n}" for n in range(49))}
    features = model.encode({"id": [1, 2], "ward": [7.0, 999.0], "empty": ["a", "b"]})
    assert sparse.issparse(features)
    assert model.get_feature_names_out()[features.indices].tolist() == ["ward=7", "ward is rare"]
    assert model.report_.notes["Unused"].startswith("'id', 'empty'")


def test_near_spellings_stay_apart_with_a_warning_but_composed_accents_are_one(model):
    with pytest.warns(UserWarning, match="'city' keeps 'Rize' and 'rize' as two categories"):
        model.predict(X_TEST.replace("Rize", "rize"))
    with pytest.warns(UserWarning, match="'Van' and 'VAN' as two categories"):
        TableClassifier(LinearSVM()).fit(X.replace("Rize", "VAN"), Y)
    assert_array_equal(model.encode(X.replace("İzmir", "I\u0307zmir")), model.encode(X))


def test_a_warm_start_keeps_the_encoding_and_the_weights():
    model = TableClassifier(SoftmaxRegression(warm_start=True)).fit(X, Y)
    encoding, epochs = model.encoding_, len(model.report_.history)
    assert len(model.fit(X, Y).report_.history) < epochs / 2
    assert model.fit(X_TEST.replace("Rize", "Muş"), Y_TEST).encoding_ == encoding


def test_callbacks_get_a_model_for_tables_and_ctrl_c_leaves_one():
    seen = []

    def interrupt(end):
        seen.append(end.model().predict_proba(X_TEST))
        if end.epoch == 2:
            raise KeyboardInterrupt

    model = TableClassifier(SoftmaxRegression())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, callbacks=interrupt)
    assert_array_equal(model.predict_proba(X_TEST), seen[-1])


def test_a_grid_search_reaches_the_classifier():
    grid = {"classifier__alpha": [1e3, 1e-3]}
    search = GridSearchCV(TableClassifier(SoftmaxRegression()), grid, cv=2, scoring="neg_log_loss")
    assert search.fit(X, Y).best_params_ == {"classifier__alpha": 1e-3}


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        ({"a": [1, 2, 3]}, ["x", None, "y"], "row 1: the label is missing"),
        ({"a": [1, 2, 3]}, pd.Series([1, 0, None], dtype="Int64"), "row 2: the label is missing"),
        ({"a": [1, 2, 3]}, [0, "x", 1], "mix text and numbers"),
        ({"a": [1, 2, 3]}, [0, 1], "2 labels for 3 rows"),
        ({"a": [1, 2, 3]}, [0, 0, 0], "only one class"),
        ({"a": [1, 2, 3]}, "b", r"lacks the columns \['b'\]"),
        ({"a": [1, 2, 3], "b": [1]}, [0, 1, 0], "'b' has 1 rows, but 'a' 3"),
        ({"a": ["x", "y", "z"]}, [0, 1, 0], "no column is of use"),
        ({"a": []}, [], "no rows"),
    ],
)
def test_a_bad_table_is_named_and_leaves_the_model_as_it_was(table, labels, message):
    model = TableClassifier(LinearSVM())
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(table, labels)
    with pytest.raises(NotFittedError):
        model.predict(table)


@pytest.mark.parametrize(
    "damage",
    [
        lambda facts: facts["encoding"]["numbers"][0].update(scale=0),
        lambda facts: facts["encoding"]["categories"][0]["common"].pop(),
        lambda facts: facts["encoding"]["names"].pop(),
        lambda facts: facts["classifier"].update(estimator="load"),
    ],
)
def test_an_inconsistent_file_is_refused(model, damage, tmp_path):
    model.save(path := tmp_path / "model")
    contents = model_files.read(path)
    damage(contents.facts)
    model_files.write(path, contents)
    with pytest.raises(hamsi.ModelFileError, match="not a consistent hamsi model"):
        hamsi.load(path)


def test_a_dict_needs_no_frame_library():
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars", "pyarrow"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import hamsi
model = hamsi.TableClassifier(hamsi.LinearSVM()).fit({"a": ["x", "y", "x", "y"]}, [0, 1, 0, 1])
assert model.predict({"a": ["y"]}).tolist() == [1]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
