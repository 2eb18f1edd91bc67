"""Deals ratings to the processes of a cluster, so that each has all those of its own users."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi.data.arrays import frozen
from hamsi.data.ids import Codes, IdColumn, Vocabulary
from hamsi.data.ratings import Ratings
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup

# Shards that have no user in common stay as they are, unless one is this many times the mean.
MAX_IMBALANCE = 1.1


@dataclass(frozen=True)
class SharedIds:
    """One column's ids in all processes.

    Attributes:
        everyones: The union of them.
        places: The code there of each id that this process has.
    """

    everyones: Vocabulary
    places: Codes
    cluster: ProcessGroup

    @classmethod
    def of(cls, column: IdColumn, name: str, cluster: ProcessGroup, team: core.Team) -> Self:
        """Pool a column's ids. `name` says what they are, for errors."""
        own = column.vocabulary
        if cluster.size == 1:
            return cls(own, np.arange(len(own), dtype=np.int32), cluster)
        advice = 'build all ratings with ids="text"'
        cluster.agree(f"the type of their {name} ids", own.kind if len(own) else None, advice)
        everyones = Vocabulary(cluster.fold(own.ids, np.union1d))
        return cls(everyones, everyones.look_up(own.ids, team), cluster)

    def totals(self, own: NDArray[Any]) -> NDArray[Any]:
        """For each of everyone's ids, the sum of the numbers that the processes have for it."""
        spread = np.zeros(len(self.everyones), own.dtype)
        spread[self.places] = own
        return self.cluster.reduce(spread)


@dataclass(frozen=True)
class Ownership:
    """Which process trains on which users.

    Attributes:
        users: Everyone's.
        owners: The process that each of those belongs to. None if there is only one.
    """

    users: Vocabulary
    cluster: ProcessGroup = SINGLE_PROCESS
    owners: Codes | None = None

    def deal(self, ratings: Ratings, team: core.Team) -> Ratings:
        """Further ratings, each moved to the process that has its user, if any does."""
        if self.owners is None:
            return ratings
        users = SharedIds.of(ratings.user_column, "user", self.cluster, team)
        codes = self.users.translate(ratings.user_column.vocabulary, "user", team)
        targets = np.append(self.owners, np.int32(self.cluster.rank))[codes]
        return _send(ratings, targets, users.places, users.everyones, self.cluster, team)

    def own_rows(self, by_user: NDArray[Any]) -> NDArray[Any]:
        """Of a row for each of everyone's users, those of this process's."""
        return by_user if self.owners is None else by_user[self.owners == self.cluster.rank]

    def all_rows(self, by_own_user: NDArray[Any]) -> NDArray[Any]:
        """The inverse of `own_rows`."""
        if self.owners is None:
            return by_own_user
        return self.cluster.concatenate(by_own_user).take(self.places, axis=0)

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """Where each user stands if process 0's come first, then process 1's, and so on."""
        assert self.owners is not None
        places = np.empty(len(self.owners), np.intp)
        places[np.argsort(self.owners.astype(np.uint16), kind="stable")] = np.arange(len(places))
        return places


def deal_by_user(
    ratings: Ratings, cluster: ProcessGroup, team: core.Team
) -> tuple[Ratings, Ownership]:
    """From whatever ratings each process has, all those of this process's own users.

    Their item ids are everyone's, whether these users have rated them or not.
    """
    if cluster.size == 1:
        return ratings, Ownership(ratings.user_column.vocabulary, cluster)
    users = SharedIds.of(ratings.user_column, "user", cluster, team)
    owners = _choose_owners(ratings, users)
    ownership, sizes = Ownership(users.everyones, cluster, owners), np.bincount(owners)
    places = (ownership.places - (sizes.cumsum() - sizes)[owners]).astype(np.int32)
    own = Vocabulary(users.everyones.ids[owners == cluster.rank])
    dealt = _send(ratings, owners[users.places], places[users.places], own, cluster, team)
    return dealt, ownership


def _choose_owners(ratings: Ratings, users: SharedIds) -> Codes:
    cluster, here = users.cluster, np.ones(len(users.places), np.int32)
    sizes = cluster.allgather(len(ratings))
    even = max(sizes) <= MAX_IMBALANCE * np.mean(sizes)
    if even and cluster.total(len(here)) == len(users.everyones):
        return users.totals(here * cluster.rank)
    counts = users.totals(core.count_codes(ratings.user_column.codes, len(here)))
    # Ranges of users with equal numbers of ratings. A user goes where their middle rating falls.
    middles = counts.cumsum() - (counts + 1) // 2
    owners: Codes = (middles * cluster.size // max(1, counts.sum())).astype(np.int32)
    return owners


def _send(
    ratings: Ratings,
    targets: Codes,
    user_codes: Codes,
    users: Vocabulary,
    cluster: ProcessGroup,
    team: core.Team,
) -> Ratings:
    """Send each user's ratings to their target, under their new code among its `users`."""
    items = SharedIds.of(ratings.item_column, "item", cluster, team)
    weights = ratings.weights
    if cluster.any(weights is not None) and weights is None:
        weights = np.ones(len(ratings), np.float32)
    any_moves = cluster.any((targets != cluster.rank).any())
    route = core.Route(ratings.user_column.codes, targets, cluster.size) if any_moves else None

    def moved(column: NDArray[Any], recode: Codes | None = None) -> NDArray[Any]:
        if recode is not None and np.array_equal(recode, np.arange(len(recode))):
            recode = None
        if route is None:
            return column if recode is None else frozen(recode.take(column))
        leaving = route.arrange(column.view(np.int32), recode)
        return frozen(cluster.exchange(leaving, route.bounds())).view(column.dtype)

    return Ratings.of_checked(
        IdColumn(users, moved(ratings.user_column.codes, user_codes)),
        IdColumn(items.everyones, moved(ratings.item_column.codes, items.places)),
        moved(ratings.values),
        None if weights is None else moved(weights),
    )
