import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hamsi._native.threads import make_team
from hamsi.recommenders import scorers
from hamsi.recommenders.scorers import Catalog, FactorScorer, Offer, TileScorer

USERS, ITEMS = 23, 70
RNG = np.random.default_rng(0)
USER_FACTORS, ITEM_FACTORS = RNG.normal(size=(USERS, 5)), RNG.normal(size=(ITEMS, 5))
OFFSETS, COUNTS = RNG.normal(size=ITEMS), RNG.integers(0, 10, ITEMS)
SCORES = USER_FACTORS @ ITEM_FACTORS.T + OFFSETS
# The first user has seen no item, and the last one has seen them all.
SEEN = RNG.random((USERS, ITEMS)) < np.linspace(0, 1, USERS)[:, None]
CODES = np.arange(USERS, dtype=np.int32)
OFFERS = {
    "few": Offer(4, COUNTS),
    "all": Offer(999, COUNTS),
    "min_ratings": Offer(4, COUNTS, 5),
    "candidates": Offer(9, COUNTS, 2, np.arange(1, ITEMS, 3, dtype=np.int32)),
    "none": Offer(4, COUNTS, 99),
}


def search(scorer, offer):
    ends = SEEN.sum(1).cumsum()
    seen = ends - SEEN.sum(1), ends, SEEN.nonzero()[1].astype(np.int32)
    return scorer.best(offer, seen, make_team(2))


def assert_matches_argsort(scorer, offer, truth):
    allowed = ~SEEN & (truth > -np.inf) & (offer.min_ratings <= COUNTS)
    if offer.candidates is not None:
        allowed &= np.isin(np.arange(ITEMS), offer.candidates)
    items, scores, counts = search(scorer, offer)
    assert_array_equal(counts, np.minimum(allowed.sum(1), offer.n))
    order = np.argsort(np.where(allowed, -truth, np.inf))
    for user, count in enumerate(counts):
        assert_array_equal(items[user, :count], order[user, :count])
        assert_allclose(scores[user, :count], truth[user, order[user, :count]], atol=1e-5)


@pytest.mark.parametrize("offer", OFFERS.values(), ids=OFFERS)
@pytest.mark.parametrize(
    ("size", "heights"), [(10**6, [23]), (10 * ITEMS + 1, [10, 10, 3]), (1, [1] * 23)]
)
def test_tiles_of_any_height_give_numpys_lists(offer, size, heights, monkeypatch):
    def score(users):
        asked.append(len(users))
        return SCORES[users]

    asked = []
    monkeypatch.setattr(scorers, "SCORES_PER_TILE", size)
    assert_matches_argsort(TileScorer(CODES[::-1], score), offer, SCORES[::-1])
    assert asked == heights


@pytest.mark.parametrize("offer", OFFERS.values(), ids=OFFERS)
@pytest.mark.parametrize("missing", [np.nan, -np.inf])
def test_an_item_without_a_score_is_never_listed(offer, missing):
    scores = np.where(np.random.default_rng(1).random(SCORES.shape) < 0.4, missing, SCORES)
    scores[3] = missing
    assert_matches_argsort(TileScorer(CODES, scores.__getitem__), offer, scores)


@pytest.mark.parametrize("tile", [SCORES[1:], SCORES[:, 1:], SCORES.T, SCORES[0]], ids=range(4))
def test_a_tile_of_the_wrong_shape_is_refused(tile):
    with pytest.raises(ValueError, match=r"has the shape .*, not \(23, 70\)"):
        search(TileScorer(CODES, lambda users: tile), OFFERS["few"])


@pytest.mark.parametrize("offsets", [OFFSETS, None], ids=["offsets", "none"])
def test_factors_give_numpys_lists_for_one_offer_after_another(offsets):
    scorer = FactorScorer(USER_FACTORS, Catalog(ITEM_FACTORS, offsets))
    for offer in [*OFFERS.values()] * 2:
        assert_matches_argsort(scorer, offer, SCORES - OFFSETS if offsets is None else SCORES)
