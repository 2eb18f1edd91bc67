import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiled import assert_close, compile_objective, random_point
from hamsi import Ratings
from reference import Factorization, random_ratings

SAFE = ["COLOR", "COLOR_B", "STRATA", "STRATA_B"]
SCHEMES = ["HOGWILD", *SAFE]


def placements(ratings, scheme, parts, subsets):
    """Columns of subset, round, part, user and item."""
    objective = compile_objective(ratings, 1, parts, scheme=scheme, subsets=subsets)
    return objective.compiled.placements().T


def distinct(*columns):
    return len(np.unique(np.column_stack(columns), axis=0))


@pytest.mark.parametrize("scheme", SCHEMES)
@given(
    pairs=st.lists(st.tuples(st.integers(0, 12), st.integers(0, 70)), min_size=1, max_size=120),
    parts=st.integers(1, 5),
    subsets=st.none() | st.integers(1, 9),
)
def test_every_rating_is_placed_once_and_without_conflict(scheme, pairs, parts, subsets):
    ratings = Ratings(*zip(*pairs, strict=True), np.ones(len(pairs)))
    subset, turn, part, user, item = placements(ratings, scheme, parts, subsets)
    placed = zip(ratings.user_ids[user], ratings.item_ids[item], strict=True)
    assert sorted(placed) == sorted(pairs)
    for row in (user, item) if scheme in SAFE else (user,):
        assert distinct(subset, turn, row, part) == distinct(subset, turn, row)
        if scheme.startswith("COLOR"):
            assert distinct(turn, row) == len(pairs)


@pytest.fixture(scope="module")
def skewed():
    return random_ratings(0, users=900, items=900, count=40_000)


def spread(*columns):
    sizes = np.unique(np.column_stack(columns), axis=0, return_counts=True)[1]
    return sizes.std() / sizes.mean()


def test_balanced_strata_have_equal_blocks(skewed):
    plain, balanced = (placements(skewed, scheme, 3, None) for scheme in ("STRATA", "STRATA_B"))
    assert spread(*balanced[1:3]) < 0.06 < 0.5 < spread(*plain[1:3])
    assert (balanced[0] == balanced[1]).all()


def test_balanced_colours_have_equal_sizes(skewed):
    plain, balanced = (placements(skewed, scheme, 3, None) for scheme in ("COLOR", "COLOR_B"))
    assert spread(balanced[1]) < 0.25 < 1 < spread(plain[1])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_dealt_subsets_have_equal_sizes(skewed, scheme):
    assert spread(placements(skewed, scheme, 3, 5)[0]) < 0.02


@pytest.mark.parametrize("subsets", [None, 4])
@pytest.mark.parametrize("parts", [1, 2, 3, 8])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_subsets_add_up_to_numpys_gradient(scheme, parts, subsets):
    ratings = random_ratings(0, weighted=True)
    threads = parts if scheme in SAFE else 1
    objective = compile_objective(ratings, 7, parts, threads, scheme=scheme, subsets=subsets)
    x = random_point(objective)
    total = sum(objective.value_and_gradient(x, k)[1] for k in range(subsets or parts))
    assert_close(total, Factorization(ratings, 7).value_and_gradient(x)[1])
