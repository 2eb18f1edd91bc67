"""Shares ratings among processes, so that each has all the ratings of its own users."""

from collections.abc import Callable
from functools import cache

import numpy as np

from hamsi._native import core
from hamsi._types import Array, Codes, Indices
from hamsi.data.arrays import frozen
from hamsi.data.ids import IdColumn, Vocabulary
from hamsi.data.ratings import Ratings
from hamsi.distributed import ProcessGroup
from hamsi.recommenders.history import ROLES, History
from hamsi.training.hold_out import Role

# Shards that have no user in common stay as they are, unless one is this many times the mean.
MAX_IMBALANCE = 1.1


class Shards:
    """Which process trains on which users. In this class, a single process has them all.

    Attributes:
        users: The users of all processes.
    """

    def __init__(self, users: Vocabulary) -> None:
        self.users = users

    def send(self, ratings: Ratings, team: core.Team) -> Ratings:
        """Move further ratings, each to the process that has its user, if any has."""
        return ratings

    def own_rows(self, by_user: Array) -> Array:
        """From a row for each of `users`, take the rows of this process's users."""
        return by_user

    def all_rows(self, by_own_user: Array) -> Array:
        """Join the processes' rows into a row for each of `users`. All must call this together."""
        return by_own_user

    def history_maker(self, training: Ratings, team: core.Team) -> Callable[[], History]:
        """Return a function that makes a new history of all processes' training ratings."""
        users, items = training.user_column, training.item_column

        def make_history() -> History:
            history = History(users.vocabulary, items.vocabulary)
            history.add(users, items, Role.TRAINING)
            return history

        return make_history


class _ShardsOfGroup(Shards):
    """The shards of several processes. `owners` has the rank of each user's process."""

    def __init__(self, users: Vocabulary, owners: Codes, group: ProcessGroup) -> None:
        super().__init__(users)
        self._owners, self._group = owners, group
        # Where each user stands if process 0's come first, then process 1's, and so on.
        self.places = np.empty(len(owners), np.int64)
        self.places[np.argsort(owners.astype(np.uint16), kind="stable")] = np.arange(len(owners))

    def send(self, ratings: Ratings, team: core.Team) -> Ratings:
        users, places = _union(ratings.user_column, "user", self._group, team)
        codes = self.users.translate(ratings.user_column.vocabulary, "user", team)
        targets = np.append(self._owners, np.int32(self._group.rank))[codes]
        return _send(ratings, targets, places, users, self._group, team)

    def own_rows(self, by_user: Array) -> Array:
        own: Array = by_user[self._owners == self._group.rank]
        return own

    def all_rows(self, by_own_user: Array) -> Array:
        return self._group.concatenate(by_own_user).take(self.places, axis=0)

    def history_maker(self, training: Ratings, team: core.Team) -> Callable[[], History]:
        # The pairs must be grouped to be sent, and then take half the memory.
        users, items, group = training.user_column, training.item_column.vocabulary, self._group
        own = [
            core.group_codes(users.codes, len(users.vocabulary), training.item_column.codes, team)
        ]

        @cache
        def gather() -> tuple[Indices, Codes]:
            starts, codes = own.pop()
            starts += sum(group.allgather(len(codes))[: group.rank])
            bounds = np.column_stack([starts[:-1], *[starts[1:]] * ROLES])
            return self.all_rows(bounds), group.concatenate(codes)

        return lambda: History(self.users, items, *gather())


def shard_by_user(ratings: Ratings, group: ProcessGroup, team: core.Team) -> tuple[Ratings, Shards]:
    """From whatever ratings each process has, return all those of this process's own users.

    They have the item ids of all processes, whether these users have rated them or not.
    """
    if group.size == 1:
        return ratings, Shards(ratings.user_column.vocabulary)
    users, places = _union(ratings.user_column, "user", group, team)
    owners = _choose_owners(ratings, len(users), places, group)
    shards, sizes = _ShardsOfGroup(users, owners, group), np.bincount(owners)
    codes_at_owner = (shards.places - (sizes.cumsum() - sizes)[owners]).astype(np.int32)
    own_users = Vocabulary(shards.own_rows(users.ids))
    return _send(ratings, owners[places], codes_at_owner[places], own_users, group, team), shards


def _union(
    column: IdColumn, name: str, group: ProcessGroup, team: core.Team
) -> tuple[Vocabulary, Codes]:
    """Return a column's ids in all processes, and the code there of each id that this one has."""
    own, advice = column.vocabulary, 'build all ratings with ids="text"'
    group.agree(f"the type of their {name} ids", own.kind if len(own) else None, advice)
    union = Vocabulary(group.allreduce(own.ids, np.union1d))
    return union, union.look_up(own.ids, team)


def _choose_owners(ratings: Ratings, user_count: int, places: Codes, group: ProcessGroup) -> Codes:
    def totals(own: Array) -> Array:
        """Add up, for each user, the numbers that the processes have for that user."""
        spread = np.zeros(user_count, own.dtype)
        spread[places] = own
        return group.reduce(spread)

    sizes = group.allgather(len(ratings))
    if max(sizes) <= MAX_IMBALANCE * np.mean(sizes) and group.total(len(places)) == user_count:
        return totals(np.full(len(places), group.rank, np.int32))
    counts = totals(core.count_codes(ratings.user_column.codes, len(places)))
    # Each gets a range of users with as many ratings. A user goes where their middle rating falls.
    middles = counts.cumsum() - (counts + 1) // 2
    owners: Codes = (middles * group.size // max(1, counts.sum())).astype(np.int32)
    return owners


def _send(
    ratings: Ratings,
    targets: Codes,
    user_codes: Codes,
    users: Vocabulary,
    group: ProcessGroup,
    team: core.Team,
) -> Ratings:
    """Send each user's ratings to their target process, under their code among its `users`."""
    items, item_codes = _union(ratings.item_column, "item", group, team)
    weights = ratings.weights
    if group.any(weights is not None) and weights is None:
        weights = np.ones(len(ratings), np.float32)
    any_moves = group.any((targets != group.rank).any())
    route = core.Route(ratings.user_column.codes, targets, group.size) if any_moves else None

    def moved(column: Array, recode: Codes | None = None) -> Array:
        if recode is not None and np.array_equal(recode, np.arange(len(recode))):
            recode = None
        if route is None:
            return column if recode is None else frozen(recode.take(column))
        leaving = route.arrange(column.view(np.int32), recode)
        return frozen(group.alltoall(leaving, route.bounds())).view(column.dtype)

    return Ratings.of_checked(
        IdColumn(users, moved(ratings.user_column.codes, user_codes)),
        IdColumn(items, moved(ratings.item_column.codes, item_codes)),
        moved(ratings.values),
        None if weights is None else moved(weights),
    )
