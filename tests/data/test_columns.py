import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamsi.data.columns import PAIR_ROLES, RATING_ROLES, find_columns, role_of


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("userId", "user"),
        ("User-ID", "user"),
        ("reviewerID", "user"),
        (" MOVIE_ID ", "item"),
        ("ISBN", "item"),
        ("Book-Rating", "value"),
        ("Rating (1-5)", "value"),
        ("user_rating", "value"),
        ("unixReviewTime", "timestamp"),
        ("created_at", "timestamp"),
        ("weight", None),
        ("user1", None),
        ("", None),
    ],
)
def test_usual_names(name, role):
    assert role_of(name) == role


@given(st.permutations(["userId", "movieId", "rating", "timestamp", "note"]))
def test_named_columns_are_found_in_any_order(names):
    found = find_columns(names, RATING_ROLES, {})
    assert {role: names[i] for role, i in found.items()} == {
        "user": "userId",
        "item": "movieId",
        "value": "rating",
        "timestamp": "timestamp",
    }


@pytest.mark.parametrize(
    ("names", "positions"),
    [
        (["a", "b", "c", "d"], (0, 1, 2)),
        (["user", "b", "c", "d"], (0, 1, 2)),
        (["rating", "b", "user"], (2, 1, 0)),
        (["", "a", "b", "c"], (1, 2, 3)),
        (["Unnamed: 0", "user", "b", "c"], (1, 2, 3)),
        (["", "b", "c"], (0, 1, 2)),
    ],
)
def test_other_columns_go_by_position(names, positions):
    assert find_columns(names, RATING_ROLES, {}) == dict(zip(RATING_ROLES, positions, strict=True))


def test_a_choice_beats_a_usual_name():
    chosen = {"user": "ITEM", "item": np.int64(0)}
    assert find_columns(["user", "item"], PAIR_ROLES, chosen) == {"user": 1, "item": 0}


@pytest.mark.parametrize(
    ("names", "chosen", "message"),
    [
        (["user", "item", "rating", "score"], {}, "both 'rating' and 'score'.*value="),
        (["rating", "a", "b"], {}, "holds the user and the item; choose with user=, item="),
        (["a", "b"], {}, "cannot tell"),
        ([f"x{i}" for i in range(100)], {}, "and 80 more"),
        (["a", "b", "c"], {"user": "a", "item": 0}, "one column was chosen for two roles"),
        (["a", "b", "c"], {"user": 3}, "user=3 does not name"),
        (["a", "b", "c"], {"user": True}, "user=True does not name"),
    ],
)
def test_an_unclear_table_is_refused(names, chosen, message):
    with pytest.raises(ValueError, match=message):
        find_columns(names, RATING_ROLES, chosen)
