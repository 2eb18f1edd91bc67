import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import log_loss

import hamsi
from hamsi import MLPClassifier, MLPRegressor
from hamsi.experiments import TableData
from hamsi.solvers import Adam

X, Y = datasets.make_moons(800, noise=0.15, random_state=0)
TRAIN, TEST = (X[:500], Y[:500]), (X[500:], Y[500:])


@pytest.fixture(scope="module")
def model():
    return MLPClassifier((32, 16), drop_rate=(0.2, 0.1), batch_size=16).fit(*TRAIN)


@pytest.mark.parametrize("drop_rate", [0, 0.1])
@pytest.mark.parametrize("solver", ["adam", "sgd", "hamsi", "lbfgs"])
def test_every_solver_learns_what_no_line_can(solver, drop_rate):
    network = MLPClassifier(
        32, drop_rate=drop_rate, solver=solver, batch_size=16, early_stopping=False
    )
    assert network.fit(*TRAIN).score(*TEST) > 0.96


@pytest.mark.parametrize(
    "load", [datasets.load_breast_cancer, datasets.load_wine, datasets.load_digits]
)
def test_the_defaults_learn_from_unscaled_columns(load):
    features, labels = load(return_X_y=True)
    features = features * np.geomspace(1e-6, 1e6, features.shape[1]) + 1000
    assert (
        MLPClassifier().fit(features[::2], labels[::2]).score(features[1::2], labels[1::2]) > 0.93
    )


def test_predictions_follow_from_the_public_weights_and_never_drop(model):
    values = X
    for weights, biases in zip(model.coefs_, model.intercepts_, strict=True):
        scores = values @ weights + biases
        values = np.maximum(scores, 0)
    assert_allclose(model.decision_function(X), scores.ravel(), atol=1e-4)
    assert_array_equal(model.predict_proba(X[7:8]), model.predict_proba(X)[7:8])


def test_sampled_subnetworks_vary_around_the_prediction(model):
    samples = model.sample_subnetworks(X, 200, seed=1)
    assert_array_equal(samples[:3], model.sample_subnetworks(X, 3, seed=1))
    assert samples.std(axis=0).max() > 0.1
    assert np.abs(samples.mean(axis=0) - model.predict_proba(X)).mean() < 0.02
    with pytest.raises(ValueError, match="without dropout"):
        MLPClassifier(2, drop_rate=0, max_epochs=1).fit(X, Y).sample_subnetworks(X)


def test_the_report_says_what_a_recipient_must_ask(model):
    text = str(model.evaluate(*TEST))
    assert "hidden layer 1: drop 0.2 (keep 0.8); hidden layer 2: drop 0.1 (keep 0.9)" in text
    assert "patience 10" in text
    assert "50 validation rows, held out of the training data, by class" in text


def test_the_report_says_when_training_errors_are_on_a_sample():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2000)), rng.integers(2, size=600)
    network = MLPClassifier(256, max_epochs=1, early_stopping=False).fit(X, y)
    assert "a fixed 200 of the rows" in network.report_.notes["Sample"]
    losses = -network.predict_log_proba(X)[np.arange(600), y]
    error = network.report_.delivered.training_error
    assert error == pytest.approx(losses.mean(), abs=3 * losses.std() / np.sqrt(200))
    assert "Sample" not in network.fit(X[:200], y[:200]).report_.notes


@pytest.mark.parametrize("validation", [None, TEST])
def test_both_curves_are_measured_with_dropout_off(validation):
    network = MLPClassifier(16, drop_rate=0.5, max_epochs=4, early_stopping=False)
    ends = []
    network.fit(
        *TRAIN, validation=validation, callbacks=lambda end: ends.append((end, end.model()))
    )
    for end, snapshot in ends:
        assert end.training_error == pytest.approx(
            log_loss(TRAIN[1], snapshot.predict_proba(TRAIN[0])), rel=1e-4
        )
        if validation:
            assert end.validation_error == pytest.approx(
                log_loss(TEST[1], snapshot.predict_proba(TEST[0])), rel=1e-4
            )


def test_few_rows_are_all_trained_on():
    assert MLPClassifier(4, max_epochs=2).fit(X[:99], Y[:99]).report_.chosen_on is None


def test_a_step_far_too_large_recovers():
    assert MLPClassifier(16, solver=Adam(step=1e6), max_epochs=30).fit(*TRAIN).score(*TEST) > 0.8


def test_a_warm_start_goes_on_from_the_same_weights(model):
    warm = clone(model).set_params(max_epochs=3, warm_start=True).fit(*TRAIN, validation=TEST)
    best = warm.report_.delivered.validation_error
    assert warm.fit(X[:200], Y[:200], validation=TEST).report_.history[0].validation_error == best
    with pytest.raises(ValueError, match="cannot warm-start"):
        warm.set_params(hidden_layer_sizes=(5, 5)).fit(*TRAIN)


def test_the_regressor_learns_several_targets_of_any_scale(tmp_path):
    targets = np.column_stack([1e6 + 1e4 * np.sin(2 * X[:, 0]), 1e-5 * X[:, 0] * X[:, 1]])
    regressor = MLPRegressor(batch_size=32).fit(X[:500], targets[:500])
    assert regressor.evaluate(X[500:], targets[500:]).test.r2 > 0.97
    regressor.save(tmp_path / "model")
    assert_array_equal(hamsi.load(tmp_path / "model").predict(X), regressor.predict(X))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"drop_rate": 1}, "chance that a unit is dropped"),
        ({"input_drop_rate": -0.1}, "input_drop_rate"),
        ({"drop_rate": (0.1, 0.1, 0.1)}, "one a hidden layer"),
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": (10**6, 10**6)}, "weights"),
        ({"activation": "gelu"}, "activation"),
        ({"max_norm": 3, "solver": "lbfgs"}, '"adam" and "sgd"'),
        ({"solver": "newton"}, "use lbfgs or hamsi"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting, message):
    with pytest.raises(ValueError, match=message):
        MLPClassifier(**setting).fit(X, Y)


def test_classes_too_small_to_hold_out_are_all_trained_on():
    labels = np.arange(200) // 5
    assert MLPClassifier(4, max_epochs=2).fit(X[:200], labels).report_.chosen_on is None
    with pytest.raises(ValueError, match="too few"):
        MLPClassifier(4).fit(X[:200], labels, validation=0.1)


def test_a_warm_start_learns_a_column_that_was_constant_and_remembers_its_data():
    network = MLPClassifier(32, batch_size=16, warm_start=True).fit(TRAIN[0] * [1, 0], TRAIN[1])
    network.fit(*TRAIN)
    assert network.score(*TEST) > 0.96
    with pytest.raises(ValueError, match="training data"):
        network.evaluate(TRAIN[0] * [1, 0], TRAIN[1])


def test_class_weights_reach_the_callers_validation_data():
    network = MLPClassifier(4, class_weight={1: 9}, max_epochs=2).fit(*TRAIN, validation=TEST)
    expected = log_loss(TEST[1], network.predict_proba(TEST[0]), sample_weight=1 + 8 * TEST[1])
    assert network.report_.delivered.validation_error == pytest.approx(expected, rel=1e-4)


def test_the_regressor_keeps_a_constant_target_and_checks_the_validation_targets():
    targets = np.column_stack([X[:, 0], np.full(len(X), 1e-4), np.zeros(len(X))])
    regressor = MLPRegressor(8, max_epochs=5).fit(X, targets)
    assert_allclose(regressor.predict(X)[:, 1:], targets[:, 1:], atol=1e-11)
    with pytest.raises(ValueError, match="1 targets, not 3"):
        regressor.fit(X, targets, validation=(X, X[:, 0]))


def test_both_networks_race_in_an_experiment():
    races = {
        "accuracy": (Y, MLPClassifier(32, batch_size=16, max_epochs=40)),
        "rmse": (X[:, 0] * X[:, 1], MLPRegressor(32, batch_size=16, max_epochs=40)),
    }
    finals = {}
    for metric, (answers, network) in races.items():
        data = TableData((X, answers), metrics=[metric])
        records = hamsi.Experiment(data, {"network": network}, seeds=[0, 1, 2]).run().records()
        finals[metric] = np.mean(list({it["seed"]: it[metric] for it in records}.values()))
    assert finals["accuracy"] > 0.9
    assert finals["rmse"] < 0.4 * races["rmse"][0].std()
