import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from hamsi import Experiment, MatrixFactorization, Ratings
from hamsi.experiments import Contender, RatingsData, Status


class ListsOnly(MatrixFactorization):
    """Like most recommenders, it has no predictions and no objective."""

    def __getattribute__(self, name):
        if name in ("predict", "objective"):
            raise AttributeError(name)
        return super().__getattribute__(name)


def test_the_scores_are_those_of_the_models_top_ten_lists(train, held_out):
    data = RatingsData(train, test=held_out, metrics=["ndcg", "precision", "recall", "rmse"])
    model = MatrixFactorization(4, max_epochs=3, n_jobs=1)
    results = Experiment(data, {"ours": model}, seeds=[0]).run()
    rows = data.split(0)
    model.fit(rows.X, rows.y)

    liked = held_out[held_out.values >= train.values.mean()]
    scores, gains = [], 1 / np.log2(np.arange(2, 12))
    for user in liked.user_ids:
        wanted = liked.items[liked.users == user]
        hits = np.isin(model.recommend(user, 10).items, wanted)
        scores.append(
            [gains @ hits / gains[: len(wanted)].sum(), hits.mean(), hits.sum() / len(wanted)]
        )
    (trial,) = results.trials
    assert list(trial.last.scores.values())[:3] == pytest.approx(np.mean(scores, axis=0))
    assert all("ndcg" in point.scores for point in trial.checkpoints)
    assert [metric.lower_is_better for metric in data.facts.metrics] == [False, False, False, True]
    assert "test NDCG@10" in str(results)


def test_a_grid_takes_the_highest_score(ratings):
    contender = Contender(MatrixFactorization(4), grid={"penalty": [1000.0, 1.0]})
    trials = (
        Experiment(RatingsData(ratings, metrics=["ndcg"]), {"a": contender}, seeds=[0]).run().trials
    )
    worse, better = sorted(trials[:2], key=lambda trial: trial.last.scores["ndcg"])
    assert trials[-1].chosen == better.chosen != worse.chosen


def test_a_model_lacks_the_scores_that_it_cannot_give(ratings):
    contenders = {"lists": ListsOnly(4), "mean": DummyRegressor()}

    def trials(*metrics):
        return Experiment(RatingsData(ratings, metrics=metrics), contenders, seeds=[0]).run().trials

    lists, mean = trials("ndcg", "rmse", "objective")
    assert (list(lists.last.scores), mean.status) == (["ndcg"], Status.FAILED)
    assert "NDCG@10 cannot be measured without one of hamsi's recommenders" in mean.note
    lists, mean = trials("rmse", "ndcg")
    assert (lists.status, list(mean.last.scores)) == (Status.FAILED, ["rmse"])
    assert "RMSE cannot be measured without a model that predicts ratings" in lists.note


def test_without_a_relevant_test_rating_the_note_says_so(train, held_out):
    disliked = Ratings(held_out.users, held_out.items, np.ones(len(held_out)))
    data = RatingsData(train, test=disliked, metrics=["recall"])
    (trial,) = Experiment(data, {"ours": MatrixFactorization(2)}, seeds=[0]).run().trials
    assert "a test rating that is relevant" in trial.note


def test_lists_cannot_be_scored_on_the_training_ratings(ratings):
    with pytest.raises(ValueError, match="need test ratings"):
        RatingsData(ratings, test=None, metrics=["rmse", "ndcg"])
