"""Which items each user has rated."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi.data.growing import GrowingArray
from hamsi.data.ids import Codes
from hamsi.data.shards import Ownership

Positions = NDArray[np.int64]
# Where each user's stretch of the item codes starts and ends, and those codes.
Stretches = tuple[Positions, Positions, Codes]


def nothing_seen(users: int) -> Stretches:
    """Empty stretches."""
    return np.zeros(users, np.int64), np.zeros(users, np.int64), np.zeros(0, np.int32)


def gather(stretches: Stretches) -> tuple[Codes, Codes]:
    """The stretches one after another, as the number of each code's stretch and the code."""
    starts, ends, items = stretches
    lengths = ends - starts
    owners = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    return owners, items[np.arange(len(owners)) + (ends - lengths.cumsum()).repeat(lengths)]


def _of_pairs(users: Codes, items: Codes, user_count: int) -> Stretches:
    bounds, grouped = core.group_codes(users, user_count, items, make_team())
    return bounds[:-1], bounds[1:], grouped


def _widened(starts: Positions, ends: Positions, items: NDArray[np.integer]) -> Stretches:
    return starts, ends, items.astype(np.int32, copy=False)


class Seen:
    """Each user's item codes. They are laid out on first use, so a fit or a load pays nothing."""

    def __init__(self, make_stretches: Callable[[], Stretches]) -> None:
        self._make_stretches = make_stretches
        self._abandoned = 0  # codes in stretches that have since moved

    @classmethod
    def from_counts(cls, counts: Positions, items: NDArray[np.integer]) -> Self:
        """The inverse of `compact`."""
        ends = counts.cumsum()
        return cls(partial(_widened, ends - counts, ends, items))

    def compact(self) -> tuple[Positions, Codes]:
        """How many items each user has seen, and those items in the order of the users."""
        starts, ends, items = self._stretches()
        counts = ends - starts
        in_order = len(items) == counts.sum() and np.array_equal(starts[1:], ends[:-1])
        return counts, items if in_order else gather((starts, ends, items))[1]

    def of(self, users: Codes) -> Stretches:
        """The stretches of some users. They are empty for unknown users."""
        starts, ends, items = self._stretches()
        known = users < len(starts)
        return starts.take(users, mode="clip") * known, ends.take(users, mode="clip") * known, items

    def add(self, users: Codes, rows: Codes, items: Codes, team: core.Team) -> None:
        """Record that `users[rows[i]]` saw `items[i]`. New users come next in order of code."""
        earlier_rows, earlier_items = gather(self.of(users))
        bounds, merged = core.group_codes(
            np.concatenate([earlier_rows, rows]),
            len(users),
            np.concatenate([earlier_items, items]),
            team,
        )
        # A stretch moves to the end as it grows, so that a search under way can go on reading.
        starts, ends, all_items = self._grouped
        bounds += len(all_items.rows)
        all_items.append(merged)
        for array, positions in ((starts, bounds[:-1]), (ends, bounds[1:])):
            array.append(np.zeros(np.count_nonzero(users >= len(array.rows)), np.int64))
            array.replace(users, positions)
        self._abandoned += len(earlier_items)
        if self._abandoned > len(all_items.rows) / 2:
            self._grouped = self.from_counts(*self.compact())._grouped
            self._abandoned = 0

    def _stretches(self) -> Stretches:
        starts, ends, items = self._grouped
        return starts.rows, ends.rows, items.rows

    @cached_property
    def _grouped(
        self,
    ) -> tuple[GrowingArray[np.int64], GrowingArray[np.int64], GrowingArray[np.int32]]:
        starts, ends, items = self._make_stretches()
        del self._make_stretches
        return GrowingArray(starts), GrowingArray(ends), GrowingArray(items)


class SeenInTraining:
    """What the users of one process have rated, from which every model of a fit gets its `Seen`."""

    def __init__(
        self, users: Codes, items: Codes, user_count: int, ownership: Ownership, team: core.Team
    ) -> None:
        self._ownership = ownership
        self._everyones: Stretches | None = None
        if ownership.owners is None:
            self._pairs = users, items, user_count
        else:  # They must be grouped to be sent, and then take half the memory.
            self._grouped = core.group_codes(users, user_count, items, team)

    def gather(self) -> None:
        """Fetch the other processes' users. All must call this together before `for_a_model`."""
        ownership, cluster = self._ownership, self._ownership.cluster
        if ownership.owners is None or self._everyones is not None:
            return
        bounds, items = self._grouped
        del self._grouped
        bounds += sum(cluster.allgather(len(items))[: cluster.rank])
        starts, ends = ownership.all_rows(bounds[:-1]), ownership.all_rows(bounds[1:])
        self._everyones = starts, ends, cluster.concatenate(items)

    def for_a_model(self) -> Seen:
        """A `Seen` of its own, since `fold_in` changes it."""
        if self._everyones:
            return Seen(partial(_widened, *self._everyones))
        return Seen(partial(_of_pairs, *self._pairs))
