"""A factorization's parameters as the contents of a model file."""

from dataclasses import asdict

import numpy as np

from hamsi.data.ids import Vocabulary
from hamsi.io.contents import Contents, expect, from_json
from hamsi.recommenders.factorization.factors import Factors, FitFacts, Side
from hamsi.recommenders.factorization.objective import MAX_RANK
from hamsi.recommenders.factorization.seen import Seen

_LARGEST = float(np.finfo(np.float32).max)
# Below any mean of 32-bit numbers, and still safe to square.
_SMALLEST = 1e-100


def store(model: Factors, *, with_seen: bool) -> Contents:
    """The arrays and facts that `restore` needs."""
    contents = Contents(asdict(model.facts))
    with model.lock:
        for name, side in (("user", model.users), ("item", model.items)):
            contents.put_labels(f"{name}_ids", side.vocabulary.ids)
            contents.arrays[f"{name}_factors"] = side.factors.copy()
            contents.arrays[f"{name}_biases"] = side.biases.copy()
        contents.arrays["item_counts"] = model.item_counts
        if with_seen and model.seen:
            contents.arrays["seen_counts"], codes = model.seen.compact()
            contents.arrays["seen_items"] = codes.astype(_code_type(model.items), copy=False)
    return contents


def restore(contents: Contents) -> Factors:
    """The parameters, with every shape and index checked."""
    facts = _facts(contents)
    rank = contents.array("user_factors", np.float32, (None, None)).shape[1]
    expect(rank <= MAX_RANK, f"its rank is {rank:,}, and the limit is {MAX_RANK:,}")
    users, items = (_side(contents, name, rank) for name in ("user", "item"))
    item_counts = contents.array("item_counts", np.int64, (len(items),))
    expect(item_counts.min() >= 0, "its item_counts are negative")
    seen = None
    if "seen_items" in contents.arrays:
        counts = contents.array("seen_counts", np.int64, (len(users),))
        codes = contents.array("seen_items", _code_type(items), (None,))
        adds_up = counts.min() >= 0 and counts.max() <= len(codes) == counts.sum()
        known = codes.min(initial=0) >= 0 and codes.max(initial=0) < len(items)
        expect(adds_up and known, "its seen items do not match its users and items")
        seen = Seen.from_counts(counts, codes)
    return Factors(users, items, facts, item_counts, seen)


def _code_type(items: Side) -> type[np.integer]:
    """The seen items are most of a file, so they take half the room if they can."""
    return np.uint16 if len(items) <= 2**16 else np.int32


def _facts(contents: Contents) -> FitFacts:
    facts = from_json(FitFacts, contents.facts)
    for name, value in asdict(facts).items():
        expect(abs(value) <= _LARGEST, f"its {name} is {value}, not a finite 32-bit number")
    expect(facts.lowest <= facts.highest, "its lowest rating is above its highest")
    expect(min(facts.scale, facts.mean_weight) > _SMALLEST, "its scale or mean weight is too small")
    expect(min(facts.per_row, facts.per_rating, facts.bias) >= 0, "its penalty is negative")
    return facts


def _side(contents: Contents, name: str, rank: int) -> Side:
    ids = contents.labels(f"{name}_ids")
    usable = ids.dtype == np.int64 or (ids.dtype == object and type(ids[0]) in (int, str))
    expect(usable, f"its {name} ids are neither integers nor text")
    factors = contents.array(f"{name}_factors", np.float32, (len(ids), rank))
    expect(factors.size > 0, f"it has no {name} factors")
    return Side(Vocabulary(ids), factors, contents.array(f"{name}_biases", np.float32, (len(ids),)))
