"""Real jobs of 1, 2 and 3 processes, against the same fits without MPI."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hamsi
from cluster_scenarios.checkpoints import RESUMED
from cluster_scenarios.fits import RAW_TABLES, SAME_RATINGS, SAME_TABLES
from cluster_scenarios.registry import Place, run
from fitted import curves, weights_of
from hamsi import ClusterError, StopReason
from hamsi._native.threads import default_jobs, usable_cores
from small_data import frame, ratings, table

MORE_RATINGS = [
    "split_by_user",
    "weights_in_one_shard",
    "one_process_has_all",
    "one_user",
    "one_user_with_text_ids",
    "warm_start",
]


@cache
def alone(name):
    return run(name, Place())


def succeeded(results, name):
    for result in results[name]:
        if isinstance(result, Exception):
            raise result
    return results[name]


def the_model(results, name):
    """The one model that every process must have ended with."""
    first, *others = succeeded(results, name)
    for other in others:
        assert_array_equal(weights_of(other), weights_of(first))
        assert curves(other) == curves(first)
        assert other.report_.stop_reason == first.report_.stop_reason
    return first


def assert_same_fit(model, expected):
    precise = weights_of(expected).dtype == np.float64 and not hasattr(expected, "coefs_")
    assert_allclose(weights_of(model), weights_of(expected), atol=1e-8 if precise else 1e-3)
    assert_allclose(curves(model), curves(expected), rtol=1e-9 if precise else 1e-4)
    assert model.report_.validation_data == expected.report_.validation_data


@pytest.mark.parametrize("name", [*SAME_RATINGS, *MORE_RATINGS])
def test_full_batch_factorization_matches_one_process(results, name):
    model, expected = the_model(results, name), alone(name)
    assert_same_fit(model, expected)
    assert_array_equal(model.user_ids_, expected.user_ids_)
    assert_array_equal(model.item_ids_, expected.item_ids_)
    assert_array_equal(model.index_.item_counts, expected.index_.item_counts)


@pytest.mark.parametrize("name", [*SAME_TABLES, "given_validation", "regressor"])
def test_models_of_tables_match_one_process(results, name):
    model, expected = the_model(results, name), alone(name)
    assert_same_fit(model, expected)
    if name != "regressor":
        assert_array_equal(model.classes_, expected.classes_)
        assert_allclose(model.class_shares_, expected.class_shares_)


@pytest.mark.parametrize("name", RAW_TABLES)
def test_a_raw_table_is_encoded_by_the_rows_of_all(results, name):
    for model in succeeded(results, name):
        assert model.encoding_.features == alone(name).encoding_.features
        assert_allclose(
            model.predict_proba(frame()[0]), alone(name).predict_proba(frame()[0]), atol=1e-4
        )


def test_hamsi_reaches_the_same_test_error(results):
    test = ratings(users=1500)[1]
    assert the_model(results, "default_hamsi").score(test) == pytest.approx(
        alone("default_hamsi").score(test), abs=0.002
    )


def test_a_default_svm_reaches_the_same_objective(results):
    objective = hamsi.LinearSVM().objective(*table(2))
    found, expected = (
        objective.value(objective.point(model.parameters_))
        for model in (the_model(results, "default_svm"), alone("default_svm"))
    )
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ["text_ids", "held_out", "split_by_user"])
def test_every_process_can_save_an_ordinary_model(results, name, tmp_path):
    train = ratings(text=name == "text_ids")[0]
    succeeded(results, name)[-1].save(tmp_path / "model")
    model = hamsi.load(tmp_path / "model")
    for user in train.user_ids[::37]:
        unseen = set(train.item_ids) - set(train.items[train.users == user])
        assert set(model.recommend(user, n=1000).items) == unseen


def test_a_shard_cannot_pass_for_test_data(results):
    models = succeeded(results, "split_by_user")
    train = ratings()[0]
    with pytest.raises(ValueError, match="this is the training data"):
        models[-1].evaluate(train[train.users % len(models) == 0])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("early_stopping", StopReason.EARLY_STOP),
        ("splitter", StopReason.EPOCH_LIMIT),
        ("time_limit_in_one", StopReason.TIME_LIMIT),
        ("ctrl_c_in_one", StopReason.INTERRUPTED),
    ],
)
def test_all_stop_at_the_same_epoch(results, name, reason):
    assert the_model(results, name).report_.stop_reason is reason


def test_ctrl_c_in_the_last_epoch_is_raised_in_all_and_costs_no_model(results):
    for error, model in succeeded(results, "ctrl_c_in_the_last_epoch"):
        assert isinstance(error, KeyboardInterrupt)
        assert_same_fit(model, alone("lbfgs"))


def test_ctrl_c_within_a_transfer_waits_for_its_end(results):
    errors = succeeded(results, "ctrl_c_within_a_transfer")
    assert {isinstance(error, KeyboardInterrupt) for error in errors} == {len(errors) > 1}


def test_weights_that_drift_apart_are_told_of_and_made_one(results):
    fits = succeeded(results, "drifting_solver")
    for weights, messages in fits:
        assert_array_equal(weights, fits[0][0])
        assert any("drifted apart" in message for message in messages) == (len(fits) > 1)


def test_all_hear_of_one_full_disk(results):
    for _, messages in succeeded(results, "full_disk_in_one"):
        assert "cannot save the checkpoint" in messages[0]


def test_one_process_may_watch_and_stop_the_fit(results):
    models, seen = zip(*succeeded(results, "callback_in_one"), strict=True)
    assert {(len(m.report_.history), m.report_.stop_reason) for m in models} == {
        (3, StopReason.CALLBACK)
    }
    assert seen[-1] == [len(ratings()[0].user_ids)] * 3


def test_threads_default_to_a_fair_share(results):
    counts = results["threads_by_default"]
    assert counts == [max(1, min(default_jobs(), usable_cores() // len(counts)))] * len(counts)


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("nan_in_one", ValueError, "row 3: the features hold NaN"),
        ("callback_fails_in_one", ZeroDivisionError, "division by zero"),
        ("other_data_in_one", ValueError, "made with other data"),
    ],
)
def test_an_error_in_one_process_is_raised_in_all(results, name, kind, message):
    *others, culprit = results[name]
    assert isinstance(culprit, kind)
    assert message in str(culprit)
    for error in others:
        assert isinstance(error, ClusterError | kind)
        assert message in str(error)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mixed_ids", "the type of their user ids: process 0 has integer"),
        ("mixed_settings", "their penalty: process 0 has 1"),
        ("mixed_columns", "their features: process 0 has 12 dense columns"),
        ("mixed_warm_starts", "the fit that they warm-start from"),
        ("mixed_warm_tables", "the fit that they warm-start from"),
        ("mixed_table_settings", "their max_categories: process 0 has 9"),
        ("too_large_for_one_machine", "other processes on this machine), but there is only 8.0 GB"),
        ("lost_part", "cannot find its part"),
        ("out_of_step", "out of step"),
    ],
)
def test_processes_that_do_not_go_together_are_refused(results, name, message):
    for result in results[name]:
        assert (message in str(result)) == (len(results[name]) > 1)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("refused_sgd", 'solver="hamsi" or "lbfgs"'),
        ("refused_als", 'solver="hamsi" or "lbfgs"'),
        ("refused_svm_dual", 'solver="lbfgs"'),
        ("refused_svm_sgd", "Sgd with a batch_size"),
    ],
)
def test_solvers_that_are_not_sums_name_the_alternative(results, name, advice):
    for error in results[name]:
        assert isinstance(error, ValueError)
        assert advice in str(error)


def test_a_job_without_any_data_says_so(results):
    assert [str(error) for error in results["no_data"]] == ["there are no ratings"] * len(
        results["no_data"]
    )


@pytest.mark.parametrize("name", RESUMED)
def test_a_job_resumes_to_the_same_bits(results, name):
    for unbroken, resumed, epochs in succeeded(results, name):
        assert_array_equal(weights_of(resumed), weights_of(unbroken))
        assert curves(resumed) == curves(unbroken)
        assert epochs[0] == 5


FOLD_RANKS = """
from mpi4py import MPI
from hamsi.distributed import joined

with joined(MPI.COMM_WORLD) as cluster:
    print(cluster.allreduce(str(cluster.rank), str.__add__), end=" ", flush=True)
"""


def test_allreduce_keeps_the_order_of_ranks_in_a_deeper_tree(mpiexec):
    assert mpiexec(7, "-c", FOLD_RANKS).stdout.count("0123456") == 7


def test_something_other_than_a_communicator_is_refused(results):
    assert "comm must be a communicator" in str(results["no_communicator"][0])
