import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit

from hamsi import EarlyStopping, MatrixFactorization, Ratings, StopReason
from hamsi.solvers import Epoch, Hamsi, Sgd
from reference import Factorization, random_ratings

SOLVERS = ["hamsi", "lbfgs", "sgd", Sgd(batch_size=64), Sgd(batch_size=5000), "als"]


def rmse(model, ratings, **options):
    return np.sqrt(np.mean((model.predict(ratings, **options) - ratings.values) ** 2.0))


def changed(ratings, **columns):
    whole = {"users": ratings.users, "items": ratings.items, "values": ratings.values}
    return Ratings(**whole | columns)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("solver", [*SOLVERS, Sgd(batch_size="full")], ids=repr)
def test_every_solver_reaches_scipys_minimum(train, solver, weighted):
    weights = np.random.default_rng(0).uniform(0.2, 3, len(train)) if weighted else None
    data = changed(train, weights=weights)
    epochs = 1500 if solver == Sgd(batch_size="full") else 100
    model = MatrixFactorization(2, solver=solver, tol=1e-7, max_epochs=epochs)
    reference = Factorization(data, 2).value_and_gradient
    model.fit(data)
    scale = model.objective(data).scale
    factors = np.vstack([model.user_factors_, model.item_factors_]).ravel() / np.sqrt(scale)
    x = np.concatenate([factors, model.user_biases_ / scale, model.item_biases_ / scale])
    polished = minimize(reference, x, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    assert reference(x)[0] == pytest.approx(polished.fun, rel=2e-3)


@pytest.mark.parametrize("solver", ["hamsi", "lbfgs"])
@pytest.mark.parametrize("mean", [0, 3, -3])
def test_the_plain_model_of_a_full_matrix_is_the_truncated_svd(solver, mean):
    rng = np.random.default_rng(0)
    matrix = (
        mean + rng.normal(size=(40, 3)) @ rng.normal(size=(3, 30)) + rng.normal(0, 0.3, (40, 30))
    )
    model = MatrixFactorization(2, solver=solver, penalty=0, biases=False, tol=0)
    model.fit(sparse.coo_array(matrix))
    left, strengths, right = np.linalg.svd(matrix)
    best = left[:, :2] * strengths[:2] @ right[:2]
    assert_allclose(model.user_factors_ @ model.item_factors_.T, best, atol=0.03)
    assert model.report_.stop_reason is StopReason.CONVERGED


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
@pytest.mark.parametrize(
    ("scale", "shift"), [(0.25, -0.25), (5, -15), (132, 0), (1e-20, 0), (1e20, 0)]
)
def test_quality_does_not_depend_on_the_rating_scale(train, held_out, solver, scale, shift):
    model = MatrixFactorization(8, solver=solver, max_epochs=10)
    usual = model.fit(train).score(held_out)
    scaled = [changed(part, values=part.values * scale + shift) for part in (train, held_out)]
    assert model.fit(scaled[0]).score(scaled[1]) / scale == pytest.approx(usual, rel=1e-3)


@pytest.mark.parametrize(
    "solver",
    [Hamsi(step=1e6), Sgd(step=1e6), Sgd(step=50, batch_size=64), Sgd(step=1e6, batch_size="full")],
    ids=repr,
)
def test_a_step_far_too_large_recovers(train, held_out, solver):
    model = MatrixFactorization(8, solver=solver, max_epochs=30).fit(train)
    assert rmse(model, held_out) < 0.9 * held_out.values.std()


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
@pytest.mark.parametrize("value", [0, 1])
def test_constant_ratings_warn_and_are_predicted(train, solver, value):
    with pytest.warns(UserWarning, match="needs explicit ratings"):
        model = MatrixFactorization(solver=solver).fit(
            changed(train, values=0 * train.values + value)
        )
    assert_allclose(model.predict(train, clip=False), value, atol=0.01)


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
@pytest.mark.parametrize("penalty", [0, 1, 1e6])
def test_a_handful_of_ratings_fit(solver, penalty):
    for data in (Ratings([1], [1], [4]), Ratings([1, 1, 2], [1, 2, 2], [4, 1, 5])):
        model = MatrixFactorization(solver=solver, penalty=penalty, n_jobs=8).fit(data)
        assert rmse(model, data, clip=False) <= data.values.std() + 0.1


def test_a_weight_of_two_is_a_repeated_row_and_zero_a_missing_one():
    data = random_ratings(0, count=200)
    weights = np.arange(200) % 3
    model = MatrixFactorization(3)
    weighted = model.objective(changed(data, weights=weights))
    repeated = model.objective(data[np.repeat(np.arange(200), weights)])
    x = weighted.start()
    for one, other in zip(*(o.value_and_gradient(x) for o in (weighted, repeated)), strict=True):
        assert_allclose(one, other, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_very_uneven_weights_still_train(train, solver):
    weights = np.random.default_rng(0).lognormal(0, 2, len(train))
    model = MatrixFactorization(8, solver=solver)
    objective = model.objective(changed(train, weights=weights))
    model.fit(train, sample_weight=weights)
    assert model.report_.delivered.training_error < 0.8 * objective.scale


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_the_history_ends_with_the_true_training_error(train, solver):
    model = MatrixFactorization(8, solver=solver, max_epochs=4).fit(train)
    history = model.report_.history
    assert [record.epoch for record in history] == [1, 2, 3, 4]
    assert np.all(np.diff([(record.passes, record.seconds) for record in history], axis=0) > 0)
    assert history[-1].training_error == pytest.approx(rmse(model, train, clip=False), rel=1e-5)
    assert model.report_.stop_reason is StopReason.EPOCH_LIMIT


def test_early_stopping_delivers_the_best_epochs_weights(train, held_out):
    seen = []
    model = MatrixFactorization(penalty=0.05)
    model.fit(
        train, validation=held_out, callbacks=lambda end: seen.append(rmse(end.model(), held_out))
    )
    report = model.report_
    assert report.stop_reason is StopReason.EARLY_STOP
    assert_allclose([record.validation_error for record in report.history], seen, rtol=1e-5)
    assert report.delivered_epoch == np.argmin(seen) + 1 == len(seen) - 5
    assert rmse(model, held_out) == min(seen)


@pytest.mark.parametrize(
    ("early_stopping", "validation", "chosen_on"),
    [
        ("auto", None, None),
        ("auto", 0.2, "at random"),
        (True, None, "at random"),
        (EarlyStopping(2), ShuffleSplit(random_state=0), "by ShuffleSplit"),
        (False, 0.2, None),
    ],
)
def test_ways_to_ask_for_validation(train, early_stopping, validation, chosen_on):
    model = MatrixFactorization(4, early_stopping=early_stopping)
    report = model.fit(train, validation=validation).report_
    assert report.chosen_on is None if chosen_on is None else chosen_on in report.chosen_on


def test_x_val_and_y_val_are_validation_data(train, held_out):
    pairs = np.column_stack([held_out.users, held_out.items])
    model = MatrixFactorization(4).fit(train, X_val=pairs, y_val=held_out.values)
    assert model.report_.delivered.validation_error == pytest.approx(rmse(model, held_out))


def test_a_warm_start_matches_rows_by_id(train):
    known = train[(train.users % 3 > 0) & (train.items % 7 > 0)]
    model = MatrixFactorization(4).fit(known)
    before = model.predict(known, clip=False)

    class Idle:
        def start(self, objective, x, plan):
            self.x = x
            return self

        def advance(self, seconds_left):
            return Epoch(1.0)

    model.set_params(solver=Idle(), warm_start=True, max_epochs=1).fit(train[::-1])
    assert len(model.user_ids_) == len(train.user_ids)
    assert_allclose(model.predict(known, clip=False), before, atol=1e-4)


def test_pickle_clone_and_warm_start_after_early_stopping(train, held_out):
    model = MatrixFactorization(
        penalty=0.05, early_stopping=EarlyStopping(2), solver=Hamsi(step=0.5)
    )
    best = model.fit(train, validation=held_out).predict(held_out)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(held_out), best)
    assert_array_equal(clone(model).fit(train, validation=held_out).predict(held_out), best)
    score = model.score(held_out)
    model.set_params(warm_start=True).fit(train, validation=held_out)
    assert model.score(held_out) >= score - 1e-6
    with pytest.raises(ValueError, match="rank 4 from a fit of rank 32"):
        model.set_params(rank=4).fit(train, validation=held_out)


def test_a_solver_written_in_python_runs_in_the_loop(train, held_out):
    class Descent:
        subsets = 3

        def start(self, objective, x, plan):
            self.objective, self.x = objective, x
            return self

        def advance(self, seconds_left):
            for subset in range(self.objective.subsets):
                self.x -= 60 * self.objective.value_and_gradient(self.x, subset)[1]
            return Epoch(self.objective.value(self.x))

    solver = Descent()
    model = MatrixFactorization(4, solver=solver, max_epochs=40).fit(train)
    assert rmse(model, held_out) < 0.9 * held_out.values.std()
    assert_array_equal(solver.objective.model(solver.x).predict(train), model.predict(train))


@pytest.mark.parametrize(
    "setting",
    [
        {"rank": 0},
        {"rank": 2**31},
        {"rank": 2.0},
        {"solver": "adamw"},
        {"solver": Hamsi},
        {"penalty": -1},
        {"biases": "no"},
        {"max_epochs": 0},
        {"time_limit": -1},
        {"tol": np.nan},
        {"early_stopping": "yes"},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(train, setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        MatrixFactorization(**setting).fit(train)


def test_a_warm_start_with_early_stopping_learns_the_new_users(train, held_out):
    model = MatrixFactorization(8, warm_start=True, early_stopping=True)
    newcomers = held_out[held_out.users % 10 == 0]
    cold = clone(model).fit(train).score(newcomers)
    assert model.fit(train[train.users % 10 > 0]).fit(train).score(newcomers) > 1.02 * cold
    model.set_params(early_stopping=False).fit(train)
    with pytest.raises(ValueError, match="earlier model has learned from"):
        model.fit(train, validation=0.1)


def test_a_warm_start_leaves_the_saddle_of_a_heavy_penalty(train):
    model = MatrixFactorization(8, penalty=100, warm_start=True).fit(train)
    warm = model.set_params(penalty=0.5).fit(train).report_.delivered.objective
    assert warm < 1.01 * clone(model).fit(train).report_.delivered.objective


@pytest.mark.parametrize("solver", ["hamsi", "als"])
def test_huge_weights_train_and_tiny_ones_warn(train, solver):
    model = MatrixFactorization(4, solver=solver)
    assert rmse(model.fit(train, sample_weight=np.full(len(train), 1e18)), train) < 0.8
    with pytest.warns(UserWarning, match="average 1"):
        model.fit(train, sample_weight=np.full(len(train), 1 / len(train)))
