import numpy as np
import pytest
from numpy.testing import assert_allclose

from hamsi import MatrixFactorization, MostPopular, Ratings


def assert_scores_are(model, counts):
    """Check the general list against the counts, which are indexed by the items' ids."""
    lists = model.recommend(-1, n=999)
    assert sorted(lists.items) == np.flatnonzero(counts).tolist()
    assert_allclose(lists.scores, counts[lists.items], rtol=1e-6)
    assert (np.diff(lists.scores) <= 0).all()


@pytest.fixture(params=["unweighted", "weighted"])
def data(request, train):
    weights = np.random.default_rng(0).uniform(0.1, 3, len(train))
    weights = weights if request.param == "weighted" else None
    return Ratings(train.users, train.items, train.values, weights)


def test_an_items_score_is_its_count(data):
    assert_scores_are(MostPopular().fit(data), np.bincount(data.items, data.weights))


def test_a_fold_in_gives_the_counts_of_all_the_ratings(data):
    is_late = (data.users % 3 == 0) | (data.items % 7 == 0)
    early = data[~is_late]
    model = MostPopular().fit(early)
    assert_scores_are(model, np.bincount(early.items, early.weights))
    assert_scores_are(model.fold_in(data[is_late]), np.bincount(data.items, data.weights))


def test_a_fold_in_of_known_items_changes_their_order():
    model = MostPopular().fit(Ratings([1, 2, 3], ["tea", "tea", "jam"], [1, 2, 5]))
    assert model.recommend(9).items.tolist() == ["tea", "jam"]
    model.fold_in(Ratings([1, 2], ["jam", "jam"], [1, 1]))
    assert model.recommend(9).items.tolist() == ["jam", "tea"]


def test_lists_have_no_predictions_and_no_bonus_for_popularity(train):
    model = MostPopular().fit(train)
    assert list(model.recommend(1).to_dict()) == ["user", "rank", "item", "score"]
    with pytest.raises(ValueError, match="only for models that predict ratings"):
        model.recommend(1, popularity=0)


def test_it_is_the_baseline_in_another_models_report(train, held_out):
    other, popular = (
        model.fit(train).evaluate(held_out).ranking
        for model in (MatrixFactorization(2, max_epochs=1), MostPopular())
    )
    assert popular.model == popular.most_popular == other.most_popular != other.model


def test_the_baseline_counts_folded_in_ratings_too(train, held_out):
    ranking = MostPopular().fit(train[::20]).fold_in(train[1::2]).evaluate(held_out).ranking
    assert ranking.most_popular == ranking.model


def test_nothing_is_held_out_since_there_is_no_epoch_to_choose(train, held_out):
    assert MostPopular().fit(train, validation=0.5).parameters_["counts"].sum() == len(train)
    model = MostPopular().fit(train, validation=held_out)
    assert model.evaluate(held_out).test.ratings == len(held_out)
