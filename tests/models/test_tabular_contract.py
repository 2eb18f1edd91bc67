"""What every estimator on rows of features must do with them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from estimators import CASES
from hamsi import MLPClassifier, MLPRegressor, Ratings

TABULAR = [case for case in CASES if case.name not in ("factorization", "table")]
CLASSIFIERS = [case for case in CASES if case.y.dtype.kind == "i"]

pytestmark = pytest.mark.filterwarnings("ignore:.*before it converged")


@pytest.fixture(params=TABULAR, ids=str)
def case(request):
    return request.param


def quick(case, **settings):
    return case.model(max_epochs=2, early_stopping=False, **settings)


def test_arrays_of_any_layout_give_the_same_bits(case, tmp_path):
    X, y = case.held_out
    expected = case.outputs(quick(case).fit(X, y))
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    # A write to these would end the process.
    mapped = [np.load(tmp_path / name, mmap_mode="r") for name in ("X.npy", "y.npy")]
    strided = np.repeat(X, 2, axis=1)[:, ::2], np.repeat(y, 2)[::2]
    for features, answers in (mapped, strided, (np.asfortranarray(X), y)):
        model = quick(case).fit(features, answers)
        assert_array_equal(case.outputs(model), expected)
        assert_allclose(model.predict(features), model.predict(X))
        assert_array_equal(features, X)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_every_sparse_format_gives_the_same_model_and_is_left_alone(case):
    X, y = case.held_out
    X = X * (X > 1)
    expected = case.outputs(quick(case).fit(sparse.csr_array(X), y))
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for array in (wide.data, wide.indices, wide.indptr):
        array.flags.writeable = False
    others = [
        sparse.coo_array(X).asformat(kind) for kind in ("coo", "csc", "lil", "dok", "bsr", "dia")
    ]
    for matrix in (wide, *others):
        model = quick(case).fit(matrix, y)
        assert_allclose(case.outputs(model), expected, atol=1e-4)
        assert_allclose(model.predict(matrix), model.predict(X), atol=1e-4)
        assert_array_equal(matrix.toarray(), X)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_feature_names_its_row_and_leaves_the_model_as_it_was(case, bad, layout):
    X, y = case.held_out
    model = quick(case).fit(X, y)
    expected = model.predict(X)
    features = X.copy()
    features[17, 3] = bad
    for method in (
        lambda table: model.fit(table, y + 10),
        lambda table: model.fit(table, y, validation=0.5),
        lambda table: model.fit(X, y, validation=(table, y)),
        model.predict,
    ):
        with pytest.raises(ValueError, match="row 17: the features hold NaN or infinity"):
            method(layout(features))
    assert_array_equal(model.predict(X), expected)


def test_a_weight_of_two_is_a_repeated_row_and_zero_a_missing_one(case):
    X, y = case.held_out
    weights = np.arange(len(y)) % 3
    repeats = np.repeat(np.arange(len(y)), weights)
    settings = {"solver": "gd"}
    if "drop_rate" in case.template.get_params():
        settings["drop_rate"] = 0
    weighted = quick(case, **settings).fit(X, y, weights)
    repeated = quick(case, **settings).fit(X[repeats], y[repeats])
    assert_allclose(case.outputs(weighted), case.outputs(repeated), atol=1e-3)


@pytest.mark.parametrize("case", CLASSIFIERS, ids=str)
@pytest.mark.parametrize("labels", [["007", "7", "ığdır"], [-3, 10**15, 10**15 + 1]], ids=str)
def test_labels_are_kept_exactly(case, labels):
    X, y = case.held_out
    model = quick(case).fit(X, np.array(labels)[y])
    assert model.classes_.tolist() == labels
    assert_array_equal(model.predict(X), np.array(labels)[quick(case).fit(X, y).predict(X)])


@pytest.mark.parametrize("case", CLASSIFIERS, ids=str)
def test_labels_of_the_other_type_are_an_error(case):
    X, y = case.held_out
    model = quick(case).fit(X[:99], y[:99])
    for method in (model.evaluate, model.score):
        with pytest.raises((ValueError, TypeError), match=r"'[012]'"):
            method(X, y.astype(str))


@pytest.mark.parametrize("network", [MLPClassifier, MLPRegressor])
@pytest.mark.parametrize("name", ["drop_rate", "input_drop_rate"])
def test_a_drop_rate_cannot_be_taken_for_a_keep_probability(network, name):
    with pytest.raises(ValueError, match="chance that a unit is dropped"):
        network(**{name: 1}).fit(np.eye(4), [0, 1, 0, 1])


def test_a_warm_start_never_matches_named_columns_by_position(case):
    X, y = case.held_out
    frame = pd.DataFrame(X).add_prefix("x")
    model = quick(case, warm_start=True).fit(frame, y)
    with pytest.raises(ValueError, match="feature names"):
        model.fit(frame[frame.columns[::-1]], y)


@pytest.mark.parametrize("bad", [-1, 2**30])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array, sparse.bsr_array])
def test_a_sparse_matrix_that_points_outside_itself_is_refused(case, layout, part, bad):
    X, y = case.held_out
    model, matrix = quick(case).fit(X, y), layout(X)
    getattr(matrix, part)[5] = bad
    for method in (model.predict, lambda table: model.fit(table, y), Ratings.from_sparse):
        with pytest.raises(ValueError, match=f"the sparse matrix's {part}"):
            method(matrix)
