"""Finds the best items for users, and the items most like others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._checks import check_count, check_number
from hamsi._native import core
from hamsi.data.ids import Codes, Vocabulary, encode
from hamsi.recommenders.factorization.factors import Factors, Floats
from hamsi.recommenders.factorization.results import Recommendations, SimilarItems
from hamsi.recommenders.factorization.seen import Stretches, nothing_seen

DEFAULT_POPULARITY = 1.0
MAX_CACHED_CATALOGS = 4


@dataclass(frozen=True)
class Offer:
    """Which items a search may return, and how many."""

    n: int
    candidates: Any = None
    min_ratings: int = 0

    def __post_init__(self) -> None:
        check_count("n", self.n, 1, 2**63)
        check_count("min_ratings", self.min_ratings, 0)


@dataclass(frozen=True)
class Found:
    """One entry for each place in each query's list. `queries` number them from 0."""

    queries: NDArray[np.intp]
    places: NDArray[np.intp]
    items: Codes
    scores: Floats


def find_best(
    catalog: core.Catalog, queries: Floats, seen: Stretches, n: int, team: core.Team
) -> Found:
    """Each query's n best unseen items."""
    length = max(1, min(n, len(catalog)))
    items, scores, counts = catalog.find_best(queries, seen, length, team)
    query_numbers = np.arange(len(counts)).repeat(counts)
    if len(query_numbers) == items.size:  # Full lists, as most are, need no picking.
        return Found(
            query_numbers, np.tile(np.arange(length), len(counts)), items.ravel(), scores.ravel()
        )
    filled = np.arange(length) < counts[:, None]
    return Found(query_numbers, filled.nonzero()[1], items[filled], scores[filled])


def recommend(
    model: Factors,
    users: Any,
    offer: Offer,
    *,
    exclude_seen: bool,
    popularity: float,
    team: core.Team,
) -> Recommendations:
    """The lists of some users, or of all if that is None."""
    check_number("popularity", popularity, below=1e6)
    if exclude_seen and model.seen is None:
        raise ValueError(
            "the seen items were left out of this model's file; pass exclude_seen=False"
        )

    def lay_out() -> tuple[Floats, Floats]:
        counts = np.maximum(model.item_counts, 1)
        bonus = popularity * model.facts.scale * np.log(counts / counts.max())
        return model.items.factors, (model.items.biases + bonus).astype(np.float32)

    with model.lock:
        ids, codes = _any_users(model.users.vocabulary, users, team)
        tastes, biases = model.users.rows(codes, model.facts.unknown_bias)
        seen = model.seen.of(codes) if model.seen and exclude_seen else nothing_seen(len(codes))
        catalog = _catalog(model, popularity, lay_out, offer, team)
        item_ids, traits, item_biases = (
            model.items.vocabulary.ids,
            model.items.factors,
            model.items.biases,
        )
    # From here on, nothing that is read can change: rows of items are only ever appended.
    found = find_best(catalog, tastes, seen, offer.n, team)
    rows = found.queries.astype(np.int32)
    facts = model.facts
    predictions = core.FactorModel(tastes, biases, traits, item_biases, facts.offset).predict(
        rows, found.items, team
    )
    return Recommendations(
        users=ids[rows],
        ranks=found.places + 1,
        items=item_ids[found.items],
        predictions=predictions.clip(facts.lowest, facts.highest),
        scores=found.scores + (biases + np.float32(facts.offset))[rows],
    )


def similar_items(model: Factors, items: Any, offer: Offer, team: core.Team) -> SimilarItems:
    """The lists of some items, or of all if that is None."""

    def lay_out() -> tuple[Floats, Floats]:
        return core.directions_of(model.items.factors), np.zeros(len(model.items), np.float32)

    with model.lock:
        item_ids = model.items.vocabulary.ids
        codes = _known_items(model.items.vocabulary, items, team)
        directions = core.directions_of(model.items.factors.take(codes, 0))
        catalog = _catalog(model, "similar", lay_out, offer, team)
    starts = np.arange(len(codes))
    found = find_best(catalog, directions, (starts, starts + 1, codes), offer.n, team)
    return SimilarItems(
        item_ids.take(codes).take(found.queries),
        found.places + 1,
        item_ids.take(found.items),
        found.scores.clip(-1, 1),
    )


def _any_users(vocabulary: Vocabulary, ids: Any, team: core.Team) -> tuple[NDArray[Any], Codes]:
    if ids is None:
        return vocabulary.ids, np.arange(len(vocabulary), dtype=np.int32)
    column = encode(_listed(ids), "user", team)
    return column.decode(), vocabulary.find(column, "user", team)


def _known_items(vocabulary: Vocabulary, ids: Any, team: core.Team) -> Codes:
    if ids is None:
        return np.arange(len(vocabulary), dtype=np.int32)
    codes = vocabulary.find(listed := _listed(ids), "item", team)
    if (unknown := codes == len(vocabulary)).any():
        stranger = encode(listed, "item", team).decode()[unknown].tolist()[0]
        raise ValueError(f"the model does not know the item {stranger!r}")
    return codes


def _listed(ids: Any) -> Any:
    return [ids] if np.isscalar(ids) else list(ids) if isinstance(ids, set | frozenset) else ids


def _catalog(
    model: Factors,
    key: object,
    lay_out: Callable[[], tuple[Floats, Floats]],
    offer: Offer,
    team: core.Team,
) -> core.Catalog:
    """The items on offer. Laying them all out takes longer than a search, so that is cached."""
    key = key, offer.min_ratings
    if offer.candidates is None and key in model.catalogs:
        return model.catalogs[key]
    if offer.candidates is None:
        codes = np.arange(len(model.items), dtype=np.int32)
    else:
        listed = encode(_listed(offer.candidates), "item", team).vocabulary
        codes = model.items.vocabulary.translate(listed, "item", team)
        codes = np.sort(codes[codes < len(model.items)])
    catalog = core.Catalog(*lay_out(), codes[model.item_counts[codes] >= offer.min_ratings])
    if offer.candidates is None:
        if len(model.catalogs) >= MAX_CACHED_CATALOGS:
            del model.catalogs[next(iter(model.catalogs))]
        model.catalogs[key] = catalog
    return catalog
