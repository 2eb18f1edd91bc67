import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import ndcg_score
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


def test_one_users_list_is_their_part_of_everyones(model):
    everyone, user = model.recommend(), model.user_ids_[17]
    assert list(model.recommend(user)) == [row for row in everyone if row["user"] == user]
    assert_array_equal(model.recommend([9, 3, 9], n=1).users, [9, 3, 9])
    assert len(model.recommend([])) == 0


def test_fewer_items_come_back_when_few_are_left(model, seen):
    user = model.user_ids_[0]
    assert sorted(model.recommend(user, n=10**12).items) == list(model.item_ids_[~seen[0]])
    assert len(model.recommend(user, n=10**12, exclude_seen=False)) == len(model.item_ids_)
    assert len(model.recommend(user, candidates=model.item_ids_[seen[0]])) == 0
    assert len(model.recommend(user, candidates=[])) == 0


def test_candidates_and_min_ratings_narrow_the_offer(model, seen):
    candidates = {*model.item_ids_[:40].tolist(), -5}
    lists = model.recommend(1, 99, exclude_seen=False, candidates=candidates, min_ratings=90)
    assert sorted(lists.items) == list(model.item_ids_[:40][seen.sum(0)[:40] >= 90])


def test_an_unknown_user_gets_the_general_list(model):
    lists = model.recommend(-1, popularity=0)
    assert_array_equal(lists.items, model.item_ids_[np.argsort(-model.item_biases_)[:10]])
    with pytest.raises(TypeError, match="integer user ids"):
        model.recommend("1")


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
    with pytest.raises(ValueError, match="does not know the item -4"):
        model.similar_items(-4)


def test_ranking_scores_match_a_direct_count(model, held_out, seen):
    ranking = model.evaluate(held_out, k=5, relevant=4).ranking
    liked = held_out[held_out.values >= 4]
    found = []
    for user in liked.user_ids:
        truth = np.isin(model.item_ids_, liked.items[liked.users == user])
        order = np.zeros(len(truth))
        order[np.searchsorted(model.item_ids_, model.recommend(user, 5).items)] = [5, 4, 3, 2, 1]
        hits = truth[order > 0].sum()
        found.append([hits / 5, hits / truth.sum(), ndcg_score([truth], [order], k=5)])
    scores = ranking.model
    assert (scores.precision, scores.recall, scores.ndcg) == pytest.approx(np.mean(found, axis=0))
    by_popularity = model.evaluate(held_out, k=5, relevant=4, popularity=1e5).ranking.model
    assert ranking.most_popular.ndcg == pytest.approx(by_popularity.ndcg, abs=0.003)
    assert ranking.users == len(found)


def test_the_default_lists_beat_the_most_popular_items_on_movielens(real_data):
    train, test = read_ratings(real_data / "ml-1m/ratings.npz").split(0.1, seed=1)
    model = MatrixFactorization().fit(train)
    default, by_rating = (
        model.evaluate(test, **options).ranking for options in ({}, {"popularity": 0})
    )
    assert by_rating.model.ndcg < default.most_popular.ndcg < default.model.ndcg
