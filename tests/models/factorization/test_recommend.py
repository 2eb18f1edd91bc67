import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import cosine_similarity

from hamsi import MatrixFactorization, Ratings, read_ratings


@pytest.fixture(scope="module")
def model(train):
    return MatrixFactorization(6, penalty=0.3).fit(train)


@pytest.fixture(scope="module")
def seen(model, train):
    table = np.zeros((len(model.user_ids_), len(model.item_ids_)), bool)
    table[train.user_column.codes, train.item_column.codes] = True
    return table


def all_predictions(model):
    biases = model.user_biases_[:, None] + model.item_biases_
    return model.mean_ + biases + model.user_factors_ @ model.item_factors_.T


@pytest.mark.parametrize("popularity", [0, 1])
def test_lists_are_the_best_unseen_items_before_clipping(model, train, seen, popularity):
    counts = seen.sum(0)
    scores = all_predictions(model) + popularity * train.values.std() * np.log(
        counts / counts.max()
    )
    best = np.argsort(np.where(seen, np.inf, -scores))[:, :3]
    lists = model.recommend(n=3, popularity=popularity)
    assert_array_equal(lists.users, model.user_ids_.repeat(3))
    assert_array_equal(lists.ranks.reshape(-1, 3), np.tile([1, 2, 3], (len(best), 1)))
    assert_array_equal(lists.items.reshape(-1, 3), model.item_ids_[best])
    assert_allclose(lists.scores.reshape(-1, 3), np.take_along_axis(scores, best, 1), atol=1e-5)
    assert_array_equal(lists.predictions, model.predict(lists.users, lists.items))


def test_an_unknown_user_gets_the_general_list(model):
    lists = model.recommend(-1, popularity=0)
    assert_array_equal(lists.items, model.item_ids_[np.argsort(-model.item_biases_)[:10]])


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_lists_convert_to_frames_and_print(backend):
    ratings = Ratings(["ann", "ann", "bo"], ["x", "y", "z"], [5, 1, 3])
    lists = MatrixFactorization(1).fit(ratings).recommend("bo")
    frame = lists.to_frame(backend)
    assert list(frame.columns) == ["user", "rank", "item", "prediction", "score"]
    assert list(frame["item"]) == ["x", "y"]
    assert repr(lists).splitlines()[1].split()[:3] == ["bo", "1", "x"]


def test_similar_items_match_scikit_learns_cosines(model):
    cosines = cosine_similarity(model.item_factors_)
    np.fill_diagonal(cosines, -2)
    similar = model.similar_items(n=4)
    assert_array_equal(similar.sources, model.item_ids_.repeat(4))
    assert_array_equal(similar.items, model.item_ids_[np.argsort(-cosines)[:, :4]].ravel())
    assert_allclose(similar.cosines, -np.sort(-cosines)[:, :4].ravel(), atol=1e-6)


def test_a_huge_bonus_for_popularity_gives_the_baseline(model, held_out):
    ranking = model.evaluate(held_out, k=5, relevant=4, popularity=1e5).ranking
    assert ranking.model.ndcg == pytest.approx(ranking.most_popular.ndcg, abs=0.003)


def test_the_default_lists_beat_the_most_popular_items_on_movielens(real_data):
    train, test = read_ratings(real_data / "ml-1m/ratings.npz").split(0.1, seed=1)
    model = MatrixFactorization().fit(train)
    default, by_rating = (
        model.evaluate(test, **options).ranking for options in ({}, {"popularity": 0})
    )
    assert by_rating.model.ndcg < default.most_popular.ndcg < default.model.ndcg
