from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from hamsi import MatrixFactorization, Ratings
from hamsi.data.examples import Examples


def with_repeats(seed, count=300):
    users, items, times = np.random.default_rng(seed).integers(0, 15, (3, count))
    return Ratings(users, items, np.arange(count), timestamps=times)


def pairs_of(ratings):
    return list(zip(ratings.users.tolist(), ratings.items.tolist(), strict=True))


SPLITS = {
    "random": lambda ratings: ratings.split(0.3),
    "time": lambda ratings: ratings.split(0.4, by="time"),
    "hash": lambda ratings: ratings.split(0.3, by="hash"),
    "leave out": lambda ratings: ratings.leave_out(2),
    "leave out latest": lambda ratings: ratings.leave_out(2, by="time"),
    "fold": lambda ratings: [ratings[rows] for rows in ratings.folds(3)[1]],
}


@pytest.mark.parametrize("split", SPLITS.values(), ids=SPLITS)
@given(seed=st.integers(0, 999))
def test_a_split_loses_nothing_and_keeps_repeated_pairs_together(split, seed):
    train, test = split(with_repeats(seed))
    assert sorted([*train.values, *test.values]) == list(range(300))
    assert not set(pairs_of(train)) & set(pairs_of(test))


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_data_made_with_the_same_seed_is_not_split_by_value(seed):
    values, rows = np.random.default_rng(seed).random(5000), np.arange(5000)
    ratings = Ratings(rows // 50, rows % 50, values)
    held_out = [
        ratings.split(0.1, seed)[1].values,
        ratings.leave_out(5, seed)[1].values,
        ratings.values[ratings.folds(10, seed)[0][1]],
        Examples(values[:, None], rows % 2).split(0.1, seed)[1].features,
    ]
    for part in held_out:
        assert len(part) == pytest.approx(500, rel=0.15)
        assert part.mean() == pytest.approx(0.5, abs=0.05)


def test_a_split_by_time_holds_out_the_latest():
    days = np.datetime64("2020-01-01") + np.random.default_rng(0).permutation(50)
    train, test = Ratings(range(50), range(50), np.ones(50), timestamps=days).split(0.2, by="time")
    assert len(test) == 10
    assert train.timestamps.max() < test.timestamps.min()
    with pytest.raises(ValueError, match="no timestamps"):
        Ratings([1, 2], [1, 2], [1, 2]).split(by="time")


def test_a_hashed_rating_stays_put_as_the_data_grows_or_turns_to_text(ratings):
    test = ratings.split(0.2, by="hash")[1]
    earlier = ratings[::-7]
    assert set(pairs_of(earlier.split(0.2, by="hash")[1])) == set(pairs_of(test)) & set(
        pairs_of(earlier)
    )
    as_text = Ratings(ratings.users, ratings.items, ratings.values, ids="text")
    assert as_text.split(0.2, by="hash")[1].values.tolist() == test.values.tolist()
    assert len(test) / len(ratings) == pytest.approx(0.2, abs=0.01)
    assert pairs_of(ratings.split(0.2, seed=1, by="hash")[1]) != pairs_of(test)


def test_leave_out_takes_each_users_latest_items_and_spares_short_histories():
    users, items = [1, 1, 1, 1, 2, 2, 3, 3, 3], [5, 6, 7, 8, 5, 6, 5, 6, 7]
    ratings = Ratings(users, items, np.ones(9), timestamps=[4, 1, 3, 2, 1, 2, 1, 1, 1])
    assert pairs_of(ratings.leave_out(2, by="time")[1]) == [(1, 5), (1, 7), (3, 6), (3, 7)]
    assert Counter(ratings.leave_out(2)[1].users.tolist()) == {1: 2, 3: 2}


def test_folds_test_every_row_once(ratings):
    tested = [test for _, test in ratings.folds(7)]
    assert sorted(np.concatenate(tested)) == list(range(len(ratings)))
    assert np.ptp([len(rows) for rows in tested]) <= 1


def test_scikit_learn_cross_validates_ratings_and_pairs_alike(ratings):
    model, folds = MatrixFactorization(4), ratings.folds(3)
    by_hand = [model.fit(ratings[train]).score(ratings[test]) for train, test in folds]
    pairs = np.column_stack([ratings.users, ratings.items])
    assert cross_val_score(model, ratings, cv=folds).tolist() == by_hand
    scoring = "neg_root_mean_squared_error"
    scores = cross_val_score(model, pairs, ratings.values, cv=folds, scoring=scoring)
    assert scores == pytest.approx(by_hand)


def test_a_grid_search_finds_the_sensible_penalty(ratings):
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(MatrixFactorization(8), {"penalty": [0.01, 1, 100]}, cv=folds)
    assert search.fit(ratings).best_params_ == {"penalty": 1}
