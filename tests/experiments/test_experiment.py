import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

import hamsi
from hamsi import Experiment, MatrixFactorization, Ratings
from hamsi.experiments import Contender, DataFacts, Metric, RatingsData, Results, Split, Status
from hamsi.solvers import Sgd

EXAMPLE = Path(__file__).parents[2] / "examples" / "adam_race.py"


def predicting(value):
    return SimpleNamespace(predict=lambda pairs: np.full(len(pairs), value))


def constant(task, value=3.0):
    return predicting(value)


def rmse(predictions, ratings):
    return np.sqrt(np.mean((np.float64(predictions) - ratings.values) ** 2))


def test_scores_are_those_of_an_ordinary_fit_on_the_seeds_split(ratings):
    model = MatrixFactorization(4, max_epochs=5)
    results = Experiment(ratings, {"ours": model}, seeds=[7], threads=1).run()
    train, test = ratings.split(0.1, seed=7)
    rows = RatingsData(ratings).split(7)
    (trial,) = results.trials
    assert [point.epoch for point in trial.checkpoints] == [1, 2, 3, 4, 5]
    assert not hasattr(model, "report_")
    for point in trial.checkpoints[1], trial.last:
        alone = MatrixFactorization(4, max_epochs=point.epoch, random_state=7, n_jobs=1)
        alone.fit(rows.X, rows.y)
        assert point.scores["rmse"] == pytest.approx(rmse(alone.predict(test), test), rel=1e-6)
        assert point.passes == alone.report_.history[-1].passes
    expected = zip(train.users, train.items, train.values, strict=True)
    assert sorted(zip(*rows.X.T, rows.y, strict=True)) == sorted(expected)
    assert not np.array_equal(rows.X[:, 0], train.users)


def test_the_objective_and_unclipped_training_error_match_numpy(ratings):
    data = RatingsData(ratings, test=None, clip=False, metrics=["rmse", "mae", "objective"])
    model = MatrixFactorization(3, penalty=0, biases=False, max_epochs=2, n_jobs=1)
    scores = Experiment(data, {"ours": model}, seeds=[0]).run().trials[0].last.scores
    rows = data.split(0)
    errors = model.fit(rows.X, rows.y).predict(ratings, clip=False) - np.float64(ratings.values)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert scores["mae"] == pytest.approx(np.mean(np.abs(errors)))
    scale = model.objective(ratings).scale
    assert scores["objective"] == pytest.approx(np.mean((errors / scale) ** 2) / 2, rel=1e-4)
    assert data.facts.metric().label == "training RMSE"


@pytest.mark.parametrize(("clip", "prediction"), [(True, 5.0), (False, 9.0)])
def test_the_harness_clips_every_contender_alike(ratings, held_out, clip, prediction):
    contenders = {"nine": Contender(constant, settings={"value": 9.0})}
    results = Experiment(RatingsData(ratings, clip=clip), contenders, seeds=[0]).run()
    assert results.summary()["nine"].score == pytest.approx(rmse(prediction, held_out))


def test_text_ids_weights_and_given_test_ratings_reach_the_fit_and_the_score():
    train = Ratings([1, 2, 3], ["007", "b", "007"], [1, 2, 5], [1, 1, 2])
    test = Ratings([1, 2], ["b", "007"], [3.25, 4.25], [3, 1])
    contenders = {"mean": DummyRegressor(), "ours": MatrixFactorization(1)}
    summary = Experiment(RatingsData(train, test=test), contenders, seeds=[0]).run().summary()
    assert summary["mean"].score == pytest.approx(0.5)
    assert summary["ours"].remarks == ""


def test_the_clock_counts_set_up_and_stops_for_scoring(ratings, clock):
    def slow_to_score(pairs):
        clock.now += 1000
        return np.full(len(pairs), 3.0)

    def library(task):
        model = SimpleNamespace(predict=slow_to_score)
        clock.now += 5
        with task.paused():
            clock.now += 100
            task.charge(0.5)
        for epoch in range(1, 100):
            clock.now += 2
            if task.epoch_done(epoch, lambda: model):
                break
        clock.now += 0.25
        return model

    (trial,) = Experiment(ratings, {"library": library}, seeds=[0], seconds=11).run().trials
    assert [point.seconds for point in trial.checkpoints] == pytest.approx([7.5, 9.5, 11.75])
    assert trial.note == ""


def test_waiting_for_a_core_counts_only_while_the_clock_runs(ratings, monkeypatch):
    waits = [100]
    monkeypatch.setattr("hamsi.experiments.task.seconds_waited", lambda: sum(waits))

    def jostled(task):
        for epoch in (1, 2):
            waits.append(epoch)
            task.epoch_done(epoch, lambda: waits.append(50) or predicting(3))
        return predicting(3)

    (trial,) = Experiment(ratings, {"a": jostled}, seeds=[0]).run().trials
    assert [point.waited for point in trial.checkpoints] == [1, 3]


def test_a_warm_up_is_not_timed(ratings, clock):
    budgets = []

    def compiling(task):
        clock.now += 1 if budgets else 60
        budgets.append(task.budget.epochs)
        return predicting(3)

    (trial,) = Experiment(ratings, {"a": compiling}, seeds=[0], epochs=9, warm_up=2).run().trials
    assert budgets == [2, 9]
    assert [point.seconds for point in trial.checkpoints] == pytest.approx([1])


def test_a_contender_that_ignores_the_budget_is_noted(ratings, clock):
    def deaf(task):
        clock.now += 9
        return predicting(3)

    (trial,) = Experiment(ratings, {"deaf": deaf}, seeds=[0], seconds=2).run().trials
    assert trial.note == "ran over the budget of 2 s"


@pytest.mark.parametrize(("spacing", "fewest", "most"), [(1.1, 60, 100), (None, 1, 1)])
def test_checkpoints_thin_out_and_end_at_the_last_epoch(ratings, spacing, fewest, most):
    def endless(task):
        epoch = 1
        while not task.epoch_done(epoch, lambda: predicting(3)):
            epoch += 1
        return predicting(3)

    experiment = Experiment(ratings, {"a": endless}, seeds=[0], epochs=10_000, spacing=spacing)
    epochs = [point.epoch for point in experiment.run().trials[0].checkpoints]
    assert fewest <= len(epochs) <= most
    assert epochs == sorted(set(epochs))
    assert epochs[-1] == 10_000


def test_an_estimator_gets_the_tighter_of_its_limit_and_the_budget(ratings):
    contenders = {str(n): MatrixFactorization(2, max_epochs=n, tol=0) for n in (2, 9, None)}
    trials = Experiment(ratings, contenders, seeds=[0], epochs=4).run().trials
    assert {trial.contender: trial.last.epoch for trial in trials} == {"2": 2, "9": 4, "None": 4}


def test_restarts_are_whole_fits_with_their_own_horizons(ratings):
    sgd = MatrixFactorization(4, solver="sgd")
    contenders = {
        "ladder": Contender(sgd, restarts=[2, 3, 50]),
        "three": Contender(sgd, settings={"max_epochs": 3}),
        "six": sgd,
    }
    ladder, three, six = Experiment(ratings, contenders, seeds=[0], epochs=6).run().trials
    assert [point.epoch for point in ladder.checkpoints] == [2, 3, 6]
    assert ladder.checkpoints[1].scores == three.last.scores != six.checkpoints[2].scores
    assert ladder.last.scores == six.last.scores


def test_contenders_take_turns(ratings):
    experiment = Experiment(ratings, dict.fromkeys("abc", constant), seeds=[4, 5], repeats=2)
    trials = experiment.run().trials
    assert "".join(trial.contender for trial in trials) == "abc" + "bac" + "bac" + "cab"
    assert len(trials) == experiment.size


def test_trouble_is_recorded_and_the_rest_go_on(ratings):
    def broken(task):
        raise RuntimeError("no licence")

    def vandal(task):
        task.y[:] = 0

    def grumbling(task):
        warnings.warn("a little tired", stacklevel=1)
        return predicting(1)

    contenders = {
        "broken": broken,
        "vandal": vandal,
        "forgetful": lambda task: None,
        "infinite": Contender(constant, settings={"value": np.inf}),
        "hopeless": Contender(constant, grid={"value": [np.nan]}),
        "weak": grumbling,
        "ours": MatrixFactorization(4),
    }
    summary = Experiment(ratings, contenders, seeds=[0, 1], target=1.0).run().summary()
    assert {name: row.remarks for name, row in summary.items()} == {
        **dict.fromkeys(["broken", "vandal", "forgetful", "hopeless"], "failed in 2 of 2"),
        "infinite": "diverged in 2 of 2",
        "weak": "missed the target in 2 of 2",
        "ours": "",
    }
    assert summary["broken"].notes == ("RuntimeError: no licence",)
    assert summary["weak"].notes == ("a little tired",)
    assert "read-only" in summary["vandal"].notes[0]
    assert summary["weak"].seconds_to_target == np.inf > summary["ours"].seconds_to_target


def test_a_fit_that_has_no_model_in_time_is_recorded_so(ratings):
    def late(task):
        raise TimeoutError("time_limit ran out before the first epoch ended")

    results = Experiment(ratings, {"late": late}, seeds=[0], seconds=1, warm_up=1).run()
    assert results.trials[0].status is Status.OUT_OF_TIME
    assert results.summary()["late"].remarks == "out of time in 1 of 1"
    assert "late: time_limit ran out before the first epoch ended" in str(results)


def test_the_shuffle_is_not_the_one_that_made_the_data():
    rows = np.arange(1000)
    scrambled = np.argsort(np.random.default_rng(0).permutation(rows))
    shuffled = RatingsData(Ratings(rows, rows, scrambled), test=None).split(0).y
    assert abs(np.corrcoef(rows, shuffled)[0, 1]) < 0.15


def test_empty_test_ratings_are_not_replaced_by_the_training_ratings(ratings):
    with pytest.raises(ValueError, match="no r"):
        RatingsData(ratings, test=ratings[:0])


def test_a_search_sees_no_test_rating_and_chooses_on_validation_data():
    # The best constant is 2 on the training ratings, and would be 4 on the test ratings.
    rows = np.arange(400)
    values = np.r_[1, 5, np.full(398, 2)]
    train, test = Ratings(rows, rows, values), Ratings(rows + 1000, rows, np.full(400, 4))
    fitted, scored = [], []

    def spy(task, value):
        def predict(pairs):
            scored.append(set(pairs[:, 0]))
            return np.full(len(pairs), value)

        fitted.append(set(task.X[:, 0]))
        return SimpleNamespace(predict=predict)

    contenders = {"spy": Contender(spy, grid={"value": [4.0, 2.0, 3.0]})}
    results = Experiment(RatingsData(train, test=test), contenders, seeds=[0]).run()
    assert [trial.stage for trial in results.trials] == ["search"] * 3 + ["final"]
    assert results.trials[-1].chosen == {"value": "2.0"}
    assert results.summary()["spy"].score == 2.0
    assert fitted[0] | scored[0] == fitted[-1] == set(rows)
    assert not fitted[0] & scored[0]
    assert scored[-1] == set(rows + 1000)


def test_a_larger_grid_gets_no_more_tries(ratings):
    contenders = {
        "small": Contender(constant, grid={"value": [1, 2, 3]}),
        "large": Contender(constant, grid={"value": np.linspace(1, 5, 50)}),
    }
    trials = Experiment(ratings, contenders, seeds=[0], candidates=3).run().trials
    searches = [trial.contender for trial in trials if trial.stage == "search"]
    assert searches == ["small"] * 3 + ["large"] * 3


def test_a_grid_reaches_the_solvers_settings(ratings):
    contenders = {
        "grid": Contender(
            MatrixFactorization(4, solver="sgd"), grid={"solver__step": [1e-6, 0.05]}
        ),
        "fixed": MatrixFactorization(4, solver=Sgd(step=0.05)),
    }
    summary = Experiment(ratings, contenders, seeds=[0], epochs=5).run().summary()
    assert summary["grid"].score == summary["fixed"].score


def test_an_interrupted_experiment_resumes_where_it_stopped(ratings, tmp_path):
    calls, path = [], tmp_path / "results.json"

    def counted(task, value=3.0):
        calls.append(task.seed)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return predicting(value)

    contenders = {"a": counted, "b": Contender(counted, grid={"value": [1.0, 3.5]})}
    experiment = Experiment(ratings, contenders, seeds=[0, 1])
    with pytest.raises(KeyboardInterrupt):
        experiment.run(path)
    saved = Results.load(path).trials
    results = experiment.run(path)
    assert results.trials[:5] == saved
    assert len(calls) == experiment.size + 1 == 9
    assert [trial.chosen for trial in results.finals(contender="b")] == [{"value": "3.5"}] * 2
    assert Results.load(path) == results

    more = Experiment(ratings, contenders, seeds=[0, 1], repeats=2).run(path)
    assert (len(calls), len(more.trials)) == (9 + 4, 12)
    assert len(experiment.run(path, resume=False).trials) == 8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda ratings: {"data": ratings[::-1]}, "data set 'ratings' has changed"),
        (lambda _: {"contenders": {"a": DummyRegressor(strategy="median")}}, "contender 'a'"),
        (lambda _: {"epochs": 3}, "its budget was"),
        (lambda _: {"threads": 2}, "other threads: 1"),
        (lambda _: {"seeds": [1]}, r"seeds \[0\]"),
    ],
)
def test_another_experiments_file_is_left_alone(ratings, tmp_path, change, cause):
    path = tmp_path / "results.json"
    given = {"data": ratings, "contenders": {"a": DummyRegressor()}, "seeds": [0], "threads": 1}
    Experiment(**given).run(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        Experiment(**given | change(ratings)).run(path)
    assert path.read_bytes() == before


def test_results_never_replace_the_ratings(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text(text := "".join(f"{n},{n % 7},{n % 5}\n" for n in range(99)))
    with pytest.raises(ValueError, match="also an input"):
        Experiment(path, {"a": constant}).run(path, resume=False)
    assert path.read_text() == text


def test_a_table_whose_metric_is_better_when_higher():
    features = np.random.default_rng(0).normal(size=(400, 2))
    labels = features[:, 0] > -0.8

    class Table:
        facts = DataFacts("table", "", "", "", (Metric("accuracy", "accuracy", False),))
        files = ()

        def split(self, seed, *, search=False):
            def score(model):
                return {"accuracy": model.score(features[200:], labels[200:])}

            return Split(features[:200], labels[:200], None, lambda: score)

    contenders = {"logistic": Contender(LogisticRegression(), grid={"C": [1e-6, 100.0]})}
    results = Experiment(Table(), contenders, seeds=[0], target=0.95).run()
    assert results.trials[-1].chosen == {"C": "100.0"}
    assert results.summary()["logistic"].seconds_to_target == results.trials[-1].last.seconds


def test_the_adam_example_starts_where_hamsi_does_and_comes_close(ratings):
    example = runpy.run_path(str(EXAMPLE))
    results = example["race"](RatingsData(ratings))
    assert all(trial.status is Status.FINISHED for trial in results.trials)
    ours, adam = (results.finals(contender=name)[0].last.scores for name in ("HAMSI", "Adam"))
    assert adam["objective"] == pytest.approx(ours["objective"], rel=0.02)

    still = MatrixFactorization(solver=example["Adam"](step=0), max_epochs=1).fit(ratings)
    objective = MatrixFactorization().objective(ratings)
    start = objective.model(objective.start())
    np.testing.assert_array_equal(still.user_factors_, start.user_factors_)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"contenders": [constant]}, "dict by name"),
        ({"contenders": {}}, "at least one contender"),
        ({"contenders": {"a": hamsi.solvers.Sgd()}}, r"solver=\.\.\."),
        ({"contenders": {"a": MatrixFactorization}}, "a contender is an estimator"),
        ({"seeds": 3}, "seeds must be a list"),
        ({"seeds": [1, 1]}, "seed 1 is given twice"),
        ({"seconds": 0}, "seconds must be above 0"),
        ({"target": "b"}, "one of 'a', 'worst', not 'b'"),
        ({"target": {"other": 1.0}}, "target's data set"),
        ({"spacing": 0.5}, "at least 1"),
    ],
)
def test_bad_settings_are_named(ratings, settings, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Experiment(ratings, **{"contenders": {"a": constant}} | settings)


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        (constant, {"settings": {"valeu": 1}}, "valeu"),
        (constant, {"grid": {"value": 1}}, "list of values"),
        (constant, {"restarts": [3, 2]}, "ascend"),
        (MatrixFactorization(), {"grid": {"rnak": [1]}}, "rnak"),
        (MatrixFactorization(), {"settings": {"solver__stpe": 1}}, "stpe"),
    ],
)
def test_a_mistyped_contender_fails_before_anything_runs(method, settings, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        Contender(method, **settings)
