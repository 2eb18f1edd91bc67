"""What every fitted recommender knows of its data: the ids, the items' counts and the history."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from hamsi._native import core
from hamsi._types import Array, Codes, Data, Indices
from hamsi.data.growing import GrowingVocabulary
from hamsi.data.ids import IdKind, Vocabulary
from hamsi.data.ratings import Ratings
from hamsi.io.contents import Contents, expect, from_json
from hamsi.recommenders.history import ROLES, History, bounds_of
from hamsi.training.hold_out import Role

T = TypeVar("T")

_MOST_CACHED = 4


@dataclass(frozen=True)
class NewRatings:
    """Ratings to fold in, with the codes that their ids have in the model.

    Attributes:
        users, items: The code of each of `ratings.user_ids` and of `ratings.item_ids`. Those that
            are new to the model get the next free codes, in order.
    """

    ratings: Ratings
    users: Codes
    items: Codes


class Index:
    """The users and items of a fitted recommender.

    An id's code is its position in `users.ids` or `items.ids`, and so its row in the model's
    arrays. An unknown id gets the code `len(users)` or `len(items)`.

    Attributes:
        item_counts: How many ratings each item had when it joined the model. `fold_in` does not
            add to those of known items, so that it changes no other user's list.
        mean_rating: The mean of the training ratings.
        history: Who rated what, unless that was left out of the model's file.
        id_columns: The names of the user and item columns, if the model was fitted on a frame.
        lock: Held while the model is read or changed, since `fold_in` may run on another thread.
    """

    def __init__(
        self,
        users: Vocabulary,
        items: Vocabulary,
        item_counts: Indices,
        mean_rating: float,
        history: History | None = None,
        id_columns: list[str] | None = None,
    ) -> None:
        self.users, self.items = GrowingVocabulary(users), GrowingVocabulary(items)
        self.item_counts, self.mean_rating = item_counts, mean_rating
        self.history, self.id_columns = history, id_columns or []
        self.lock = threading.RLock()
        self._cache: dict[object, Any] = {}

    def __reduce__(self) -> tuple[object, ...]:
        ids = self.users.fixed(), self.items.fixed()
        return Index, (*ids, self.item_counts, self.mean_rating, self.history, self.id_columns)

    @property
    def kinds(self) -> tuple[IdKind, IdKind]:
        """Whether the users' ids and the items' ids are integers or text."""
        return self.users.kind, self.items.kind

    def find(self, users: Data, items: Data, team: core.Team) -> tuple[Codes, Codes]:
        """Return the codes of two columns of ids."""
        user_codes = self.users.find(users, "user", team)
        item_codes = self.items.find(items, "item", team)
        if len(user_codes) != len(item_codes):
            raise ValueError(f"there are {len(user_codes)} users but {len(item_codes)} items")
        return user_codes, item_codes

    def cached(self, key: object, make: Callable[[], T]) -> T:
        """Return what `make` derives from the items, and keep it until `fold_in` changes them."""
        if key not in self._cache:
            if len(self._cache) >= _MOST_CACHED:
                del self._cache[next(iter(self._cache))]
            self._cache[key] = make()
        value: T = self._cache[key]
        return value

    def code(self, ratings: Ratings, team: core.Team) -> NewRatings:
        """Find the codes that the ids of some ratings will have once they are added."""
        users = self.users.codes_if_added(ratings.user_column.vocabulary, "user", team)
        items = self.items.codes_if_added(ratings.item_column.vocabulary, "item", team)
        return NewRatings(ratings, users, items)

    def add(self, new: NewRatings, *, items_changed: bool) -> None:
        """Take in the ids and pairs of ratings that have been folded in."""
        ratings, is_new_item = new.ratings, new.items >= len(self.items)
        self.users.append(ratings.user_ids[new.users >= len(self.users)])
        if is_new_item.any():
            self.items.append(ratings.item_ids[is_new_item])
            counts = np.bincount(ratings.item_column.codes)[is_new_item]
            self.item_counts = np.append(self.item_counts, counts)
        if items_changed or is_new_item.any():
            self._cache.clear()
        if self.history is not None:
            self.history.add(ratings.user_column, ratings.item_column, Role.TRAINING)

    def store(self, *, seen: bool) -> Contents:
        """Return the facts and arrays that `restore` needs. The history is kept if `seen`."""
        facts = {"mean_rating": self.mean_rating, "id_columns": self.id_columns}
        contents = Contents(facts, {"item_counts": self.item_counts})
        contents.put_labels("user_ids", self.users.ids)
        contents.put_labels("item_ids", self.items.ids)
        if (history := self.history) is None or not seen:
            return contents
        contents.arrays["seen_counts"], codes = history.compact()
        contents.arrays["seen_items"] = codes.astype(_code_type(history.items), copy=False)
        contents.facts["seen_is_complete"] = history.is_complete
        for name, own, other in (
            ("user", self.users, history.users),
            ("item", self.items, history.items),
        ):
            if not np.array_equal(own.ids, other.ids):
                contents.put_labels(f"seen_{name}_ids", other.ids)
        return contents

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        """Build the index that a file holds, with every shape and code checked."""
        users, items = (_vocabulary(contents, name) for name in ("user_ids", "item_ids"))
        item_counts = contents.array("item_counts", np.int64, (len(items),))
        expect(item_counts.min() >= 0, "its item_counts are negative")
        history = _history(contents, users, items) if "seen_items" in contents.arrays else None
        mean_rating = from_json(float, contents.facts["mean_rating"])
        id_columns = from_json(list[str], contents.facts["id_columns"])
        expect(len(id_columns) in (0, 2), "its id_columns are not two")
        return cls(users, items, item_counts, mean_rating, history, id_columns)


def _history(contents: Contents, users: Vocabulary, items: Vocabulary) -> History:
    def ids(name: str, of_model: Vocabulary) -> Vocabulary:
        stored = contents.has_labels(name)
        vocabulary = _vocabulary(contents, name) if stored else of_model
        expect(vocabulary.kind == of_model.kind, f"its {name} are of another type than the model's")
        return vocabulary

    users, items = ids("seen_user_ids", users), ids("seen_item_ids", items)
    counts = contents.array("seen_counts", np.int64, (len(users), ROLES))
    codes = contents.array("seen_items", _code_type(items), (None,))
    adds_up = counts.min() >= 0 and counts.max() <= len(codes) == counts.sum()
    known = codes.min(initial=0) >= 0 and codes.max(initial=0) < len(items)
    expect(adds_up and known, "its seen items do not match its users and items")
    is_complete = from_json(bool, contents.facts["seen_is_complete"])
    return History(users, items, bounds_of(counts), codes, is_complete)


def _vocabulary(contents: Contents, name: str) -> Vocabulary:
    ids: Array = contents.labels(name)
    usable = ids.dtype == np.int64 or (ids.dtype == object and type(ids[0]) in (int, str))
    expect(usable and len(ids), f"its {name.replace('_', ' ')} are neither integers nor text")
    return Vocabulary(ids)


def _code_type(items: Vocabulary) -> type[np.integer]:
    """Return the narrower type if it will do, since the seen items are most of a file."""
    return np.uint16 if len(items) <= 2**16 else np.int32
