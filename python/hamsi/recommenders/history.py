"""The record of which items each user has rated, and of what the model has learned from each."""

from typing import Self

import numpy as np

from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Array, Codes, Indices
from hamsi.data.growing import GrowingArray, GrowingVocabulary
from hamsi.data.ids import IdColumn, Vocabulary
from hamsi.training.hold_out import Role, Roles

# These are where each user's list starts, where it ends, and the array of item codes that it is in.
ItemLists = tuple[Indices, Indices, Codes]

ROLES = int(Role.NEW)  # A recorded pair has one of the roles before this one.
_MOST_PENDING = 64  # Merging many additions at once costs less than merging each.


def empty_lists(users: int) -> ItemLists:
    """Return an empty list for each user."""
    return np.zeros(users, np.int64), np.zeros(users, np.int64), np.zeros(0, np.int32)


def flatten(lists: ItemLists) -> tuple[Codes, Codes]:
    """Return the entries of all the lists in order, as each one's list number and its item."""
    starts, ends, items = lists
    lengths = ends - starts
    numbers = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    return numbers, items[np.arange(len(numbers)) + (ends - lengths.cumsum()).repeat(lengths)]


def bounds_of(counts: Indices) -> Indices:
    """Return the bounds of lists that lie end to end, from their lengths by user and role."""
    ends = counts.cumsum().reshape(counts.shape)
    return np.column_stack([ends[:, 0] - counts[:, 0], ends])


class History:
    """Each user's items, in the order of their roles. Callers hold the lock of the model's index.

    It has ids of its own, since held-out and earlier ratings may name users and items that have no
    row in the model. Added pairs wait until the first read, so a fit pays nothing for them.

    Args:
        users, items: The ids that the lists start with.
        bounds: For each user, where in `codes` each role starts, and where the last one ends.
        codes: The item codes of all the lists.
        is_complete: Whether these are all the pairs that the model has learned from.
    """

    def __init__(
        self,
        users: Vocabulary,
        items: Vocabulary,
        bounds: Indices | None = None,
        codes: Array | None = None,
        is_complete: bool = True,
    ) -> None:
        self.users, self.items = GrowingVocabulary(users), GrowingVocabulary(items)
        self.is_complete = is_complete
        self._bounds = GrowingArray(
            np.zeros((0, ROLES + 1), np.int64) if bounds is None else bounds
        )
        self._codes = GrowingArray(np.zeros(0, np.int32) if codes is None else codes)
        self._pending: list[tuple[IdColumn, IdColumn, Role | Codes]] = []
        self._earlier: History | None = None
        self._abandoned = 0  # So many codes are in lists that have since moved.
        self._items_matched = 0  # So many items are known to have the same codes in the model.

    def __reduce__(self) -> tuple[object, ...]:
        counts, codes = self.compact()
        ids = self.users.fixed(), self.items.fixed()
        return History, (*ids, bounds_of(counts), codes, self.is_complete)

    def add(self, users: IdColumn, items: IdColumn, role: Role) -> None:
        """Record that each of these users rated the item beside them."""
        self.users.check_kind(users.vocabulary, "user")
        self.items.check_kind(items.vocabulary, "item")
        self._pending.append((users, items, role))
        if len(self._pending) > _MOST_PENDING:
            self._settle()

    def inherit(self, earlier: Self | None) -> None:
        """Take in the history of the model that this one was warm-started from."""
        self.is_complete = earlier is not None and earlier.is_complete
        if earlier is None:
            return
        if earlier._earlier is not None:  # A chain of warm starts must not hold every fit's data.
            earlier._settle()
        # The earlier model may still be folded into, so this keeps a copy of what could change.
        ids = earlier.users.fixed(), earlier.items.fixed()
        self._earlier = History(*ids, earlier._bounds.rows.copy(), earlier._codes.rows)
        self._earlier._pending = earlier._pending.copy()

    def lists(self, user_ids: Array, items: Vocabulary, last: Role, team: core.Team) -> ItemLists:
        """Return some users' items up to the `last` role, by their codes in the model's `items`.

        Items that the model lacks have codes past its own, which a search ignores.
        """
        self._settle()
        self._match_codes(items)
        bounds = self._bounds_for(self.users.look_up(user_ids, team))
        return bounds[:, 0].copy(), bounds[:, last + 1].copy(), self._codes.rows

    def roles(self, users: IdColumn, items: IdColumn, team: core.Team) -> Roles:
        """Return the lowest role that each of these pairs has had."""
        self._settle()
        bounds = self._bounds_for(self.users.translate(users.vocabulary, "user", team))
        lists = bounds[:, 0].copy(), bounds[:, -1].copy(), self._codes.rows
        wanted = self.items.find(items, "item", team)
        found = core.find_in_lists(lists, users.codes, wanted, len(self.items), team)
        roles = np.where(found < 0, Role.NEW, Role.TRAINING).astype(np.int8)
        for role in Role.VALIDATION, Role.TEST:
            roles[found >= bounds[:, role].take(users.codes)] = role
        return roles

    def compact(self) -> tuple[Indices, Codes]:
        """Return the lists' lengths by user and role, and all their codes in that order."""
        self._settle()
        bounds, codes = self._bounds_for(np.arange(len(self.users))), self._codes.rows
        counts = np.diff(bounds)
        in_order = len(codes) == counts.sum() and np.array_equal(bounds, bounds_of(counts))
        return counts, codes if in_order else flatten(self._by_role(bounds))[1]

    def _bounds_for(self, users: Array) -> Indices:
        bounds, known = self._bounds.rows, users < len(self._bounds.rows)
        if known.all():
            return bounds.take(users, 0)
        found = np.zeros((len(users), ROLES + 1), np.int64)
        found[known] = bounds[users[known]]
        return found

    def _by_role(self, bounds: Indices) -> ItemLists:
        """Return a list for each user and role, under the number `ROLES * user + role`."""
        return bounds[:, :-1].ravel(), bounds[:, 1:].ravel(), self._codes.rows

    def _settle(self) -> None:
        """Do the work that was put off until a read."""
        if self._codes.rows.dtype != np.int32:  # A file may hold them in 16 bits.
            self._codes = GrowingArray(self._codes.rows.astype(np.int32))
        if self._pending:
            self._merge_pending(make_team())
        if self._earlier is not None:
            earlier, self._earlier = self._earlier, None
            self._take_in(earlier)
        if 2 * self._abandoned > len(self._codes.rows):
            bounds, self._abandoned = self._bounds.rows, 0
            self._codes = GrowingArray(flatten(self._by_role(bounds))[1])
            self._bounds = GrowingArray(bounds_of(np.diff(bounds)))

    def _merge_pending(self, team: core.Team) -> None:
        """Sort the pending pairs into their users' lists.

        Those lists move to the end of the codes, so a search that is under way can go on reading.
        """
        owners = [self.users.add(users.vocabulary, "user", team) for users, _, _ in self._pending]
        touched = core.distinct_ids(np.concatenate(owners), team)
        moved = flatten(self._by_role(self._bounds_for(touched)))
        parts, self._abandoned = [moved] if len(moved[0]) else [], self._abandoned + len(moved[0])
        for (users, items, role), own in zip(self._pending, owners, strict=True):
            lists = _recoded(users, touched.searchsorted(own)) * np.int32(ROLES)
            lists += np.int32(role)
            parts.append((lists, _recoded(items, self.items.add(items.vocabulary, "item", team))))
        lists, codes = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        starts, grouped = core.group_codes(lists, ROLES * len(touched), codes, team)
        bounds = bounds_of(np.diff(starts).reshape(-1, ROLES)) + len(self._codes.rows)
        self._codes.append(grouped)
        self._bounds.append(
            np.zeros((len(self.users) - len(self._bounds.rows), ROLES + 1), np.int64)
        )
        self._bounds.replace(touched, bounds)
        self._pending = []

    def _take_in(self, earlier: "History") -> None:
        """Add an earlier model's pairs, apart from those that have as low a role here."""
        earlier._settle()
        lists, codes = flatten(earlier._by_role(earlier._bounds.rows))
        owners, roles = np.divmod(lists, np.int32(ROLES))
        users, items = IdColumn(earlier.users, owners), IdColumn(earlier.items, codes)
        if (lower := roles < self.roles(users, items, make_team())).any():
            users, items = (IdColumn(it.vocabulary, it.codes[lower]) for it in (users, items))
            self._pending.append((users, items, roles[lower]))
            self._merge_pending(make_team())

    def _match_codes(self, items: Vocabulary) -> None:
        """Renumber the items if a fold-in has given the model codes that are taken here."""
        new = slice(self._items_matched, len(items))
        if len(items) != new.start and not np.array_equal(self.items.ids[new], items.ids[new]):
            renumbered = GrowingVocabulary(Vocabulary(items.ids))
            new_codes = renumbered.add(self.items, "item", make_team())
            self.items, self._codes = renumbered, GrowingArray(new_codes.take(self._codes.rows))
        self._items_matched = len(items)


def _recoded(column: IdColumn, new_codes: Array) -> Codes:
    """Return a column under new codes. The training ratings keep theirs, and need no copy."""
    if np.array_equal(new_codes, np.arange(len(new_codes))):
        return column.codes
    return new_codes.astype(np.int32).take(column.codes)
