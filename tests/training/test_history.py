"""A model never tests or validates on what it has learned from, and lists nothing already rated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import ShuffleSplit

import hamsi
from hamsi import MatrixFactorization, Ratings, Role, SoftmaxRegression
from hamsi.tabular import history

X, Y = make_classification(1200, 8, flip_y=0.2, random_state=0)
PAIRS = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1, max_size=25)
STEPS = st.tuples(st.sampled_from(["fold in", "mark", "warm", "validate", "save", "pickle"]), PAIRS)
EVERY_PAIR = [(user, item) for user in range(8) for item in range(8)]


def rated(pairs):
    users, items = np.transpose(pairs)
    return Ratings(users, items, np.arange(len(pairs)) % 5)


@given(first=PAIRS, steps=st.lists(STEPS, max_size=6))
def test_roles_and_lists_follow_any_life_of_a_model(first, steps, tmp_path_factory):
    path, latest = tmp_path_factory.getbasetemp() / "life.hamsi", first
    model = MatrixFactorization(2, max_epochs=1, warm_start=True, n_jobs=1).fit(rated(first))
    truth = dict.fromkeys(first, Role.TRAINING)
    for step, pairs in steps:
        role = {"mark": Role.TEST, "validate": Role.VALIDATION}.get(step, Role.TRAINING)
        if step == "fold in":
            model.fold_in(rated(pairs))
        elif step == "mark":
            model.mark_seen(rated(pairs))
        elif step == "warm":
            model.fit(rated(latest := pairs))
        elif step == "validate":
            model.fit(rated(latest), validation=rated(pairs))
        else:
            model.save(path)
            model = hamsi.load(path) if step == "save" else pickle.loads(pickle.dumps(model))
            continue
        truth |= {pair: min(role, truth.get(pair, Role.NEW)) for pair in pairs}
        if len(pairs) % 2:  # A read settles the history, so some steps must go without one.
            model.recommend()

    expected = [truth.get(pair, Role.NEW) for pair in EVERY_PAIR]
    assert model.roles(rated(EVERY_PAIR)).tolist() == expected
    lists = model.recommend(range(8), n=8)
    unrated = {pair for pair in EVERY_PAIR if pair[1] in model.item_ids_ and pair not in truth}
    assert set(zip(lists.users.tolist(), lists.items.tolist(), strict=True)) == unrated


def test_what_a_model_met_before_a_warm_start_is_no_test(ratings, train, held_out):
    model = MatrixFactorization(4).fit(ratings).set_params(warm_start=True).fit(train)
    with pytest.raises(ValueError, match="learned from all"):
        model.evaluate(held_out)


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize("validation", [0.1, ShuffleSplit(1, test_size=0.1, random_state=3)])
def test_a_warm_start_validates_only_on_ratings_that_were_never_trained_on(
    ratings, validation, seed
):
    model = MatrixFactorization(4, warm_start=True).fit(ratings[::2], validation=0.1)
    before = model.roles(ratings)
    after = model.set_params(random_state=seed).fit(ratings, validation=validation).roles(ratings)
    validated = int(model.report_.validation_data.split()[0].replace(",", ""))
    assert validated == np.sum(after == Role.VALIDATION) > 0.04 * len(ratings)
    assert (before[after == Role.VALIDATION] != Role.TRAINING).all()


def test_a_warm_start_that_asks_for_less_holds_out_less(ratings):
    model = MatrixFactorization(4, warm_start=True).fit(ratings, validation=0.5)
    roles = model.fit(ratings, validation=0.1).roles(ratings)
    assert np.mean(roles == Role.VALIDATION) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("leaked", [3, 150])
@pytest.mark.parametrize(
    "model", [SoftmaxRegression(), hamsi.MLPRegressor(4, max_epochs=2)], ids=["softmax", "network"]
)
def test_training_rows_among_a_test_are_left_out(model, leaked, form, tmp_path):
    model.fit(X[:1000], Y[:1000], validation=0.2).save(tmp_path / "model")
    mixed = np.random.default_rng(0).permutation(np.arange(1000 - leaked, 1200))
    report = hamsi.load(tmp_path / "model").evaluate(form(X[mixed]), Y[mixed])
    assert (report.test.left_out, report.test.rows) == (leaked, 200)
    assert f"{leaked} of the test rows" in str(report)
    honest = model.evaluate(X[1000:], Y[1000:]).test
    assert report.test.metrics == pytest.approx(honest.metrics, rel=1e-4)


@pytest.mark.parametrize("columns", [2, 6, 10, 14])
@pytest.mark.parametrize("seed", range(5))
def test_honest_duplicates_are_not_taken_for_leaks(columns, seed):
    rng = np.random.default_rng(seed)
    flags = (rng.random((4000, columns)) < 0.4).astype(float)
    labels = flags[:, 0] + rng.normal(0, 0.5, 4000) > 0.5
    model = SoftmaxRegression().fit(flags[:3000], labels[:3000])
    assert model.evaluate(flags[3000:], labels[3000:]).test.left_out == 0
    assert (
        model.mark_seen(flags[3000:], labels[3000:]).evaluate(flags[3000:], labels[3000:]).test.rows
        == 1000
    )
    with pytest.raises(ValueError, match="learned from all"):
        model.evaluate(flags[:3000][::-1], labels[:3000][::-1])
    if columns >= 10:
        assert model.evaluate(flags[2000:], labels[2000:]).test.left_out >= 1000


@pytest.mark.parametrize(("trained", "tested"), [(2, 1), (1, 2), (1, 9)])
def test_copies_of_training_rows_are_no_test(trained, tested):
    model = SoftmaxRegression().fit(np.tile(X, (trained, 1)), np.tile(Y, trained))
    with pytest.raises(ValueError, match="learned from all"):
        model.evaluate(np.tile(X, (tested, 1)), np.tile(Y, tested))


def test_the_one_duplicate_in_iris_is_kept_and_named():
    flowers, species = load_iris(return_X_y=True)  # Its rows 101 and 142 are equal.
    report = (
        SoftmaxRegression().fit(flowers[::2], species[::2]).evaluate(flowers[1::2], species[1::2])
    )
    assert (report.test.rows, report.test.left_out) == (75, 0)
    assert report.notes["Duplicates"].startswith("1 test rows")


def test_a_warm_start_does_not_choose_its_epoch_on_a_handful(ratings):
    model = MatrixFactorization(4, warm_start=True).fit(ratings[:-30])
    with pytest.raises(ValueError, match="too few to hold out"):
        model.fit(ratings, validation=0.1)


def test_given_validation_data_loses_what_the_earlier_model_trained_on(train, held_out):
    model = MatrixFactorization(4, warm_start=True).fit(train[::2])
    with pytest.raises(ValueError, match="earlier model has learned from 100 of these 100"):
        model.fit(held_out, validation=train[:200:2])
    described = model.fit(held_out, validation=train[:200]).report_.validation_data
    assert described.startswith("100 validation ratings, given by the caller, without 100")


def test_a_table_remembers_its_rows_through_a_warm_start():
    table = pd.DataFrame(X).add_prefix("x").assign(side=np.where(X[:, 0] > 0, "left", "right"))
    model = hamsi.TableClassifier(SoftmaxRegression(warm_start=True))
    before = model.fit(table[:600], Y[:600], validation=0.2).roles(table[:1000], Y[:1000])
    model.set_params(classifier__random_state=9).fit(table[:1000], Y[:1000], validation=0.2)
    after = model.roles(table[:1000], Y[:1000])
    assert np.sum(after == Role.VALIDATION) == pytest.approx(200, abs=2)
    assert (after[:600] == before[:600]).all()
    assert model.evaluate(table[900:], Y[900:]).test.left_out == 100


def test_a_model_without_a_whole_record_says_so(tmp_path, monkeypatch):
    SoftmaxRegression().fit(X[:1000], Y[:1000]).save(tmp_path / "model", seen=False)
    warm = hamsi.load(tmp_path / "model").set_params(warm_start=True).fit(X[:500], Y[:500])
    monkeypatch.setattr(history, "MAX_ROWS", 999)
    for model in hamsi.load(tmp_path / "model"), warm, SoftmaxRegression().fit(X[:1000], Y[:1000]):
        with pytest.warns(UserWarning, match="cannot check"):
            assert "cannot check" in str(model.evaluate(X[1000:], Y[1000:]))
