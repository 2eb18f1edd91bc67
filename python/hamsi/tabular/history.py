"""The record of the rows that a model has learned from: a 64-bit hash of each."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from hamsi._native import core
from hamsi._types import Mask
from hamsi.data.examples import Examples
from hamsi.io.contents import Contents, from_json
from hamsi.tabular.features import compile_features
from hamsi.training.hold_out import Role, Roles

Hashes = NDArray[np.uint64]

MAX_ROWS = 2_000_000  # So many rows are recorded in each role. Each adds 8 bytes to a model file.
FALSE_ALARM = 1e-4  # It is the level of the test that tells a leak from honest duplicates.
FEWEST_LEAKED = 3  # Even a table of measurements, such as iris, may have one or two duplicates.
_MOST_ROUNDS = 4
_RECORDED = Role.TRAINING, Role.VALIDATION, Role.TEST
_LABEL_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Any odd number with mixed bits would do.


def hash_examples(examples: Examples, team: core.Team) -> Hashes:
    """Return a hash of each checked row's features and label, the same for dense and sparse."""
    if examples.regression:
        of_labels = core.hash_rows(compile_features(examples.labels), team)
    else:
        of_labels = examples.labels.astype(np.uint64)
    of_labels *= _LABEL_MULTIPLIER
    of_labels += core.hash_rows(compile_features(examples.features), team)
    return of_labels


@dataclass(frozen=True)
class RowHistory:
    """The hashes of the rows that a model has met.

    Attributes:
        by_role: The hashes for each role. A row that occurred twice is there twice.
        is_complete: Whether these are all the rows that the model has learned from.
    """

    by_role: tuple[Hashes, ...] = field(default_factory=lambda: (np.zeros(0, np.uint64),) * 3)
    is_complete: bool = True

    def roles(self, hashes: Hashes) -> Roles:
        """Return the role that each of these rows has had.

        A recorded row matches only one, so that its honest duplicates stay new. Copies of leaked
        rows are then left over, and a further round finds them.
        """
        roles = np.full(len(hashes), Role.NEW, np.int8)
        for _ in range(_MOST_ROUNDS):
            new_rows = np.flatnonzero(roles == Role.NEW)
            is_leak = len(new_rows) > 0 and self._overlaps(hashes[new_rows])
            for role in _RECORDED if is_leak else [Role.TEST]:
                new_rows = np.flatnonzero(roles == Role.NEW)
                roles[new_rows[_matched(hashes[new_rows], self.by_role[role])]] = role
            if not is_leak:
                return roles
        roles[(roles == Role.NEW) & self.equals_learned(hashes)] = Role.TRAINING
        return roles

    def equals_learned(self, hashes: Hashes) -> Mask:
        """Return which rows equal one that the model has learned from, by chance or not."""
        return np.isin(hashes, np.concatenate(self.by_role[: Role.TEST]))

    def adding(self, hashes: Hashes, role: Role) -> "RowHistory":
        """Return this history with some rows in a role, unless they have had a lower one."""
        parts = list(self.by_role)
        if not any(map(len, parts)) and len(hashes) <= MAX_ROWS:  # Most fits come this way alone.
            parts[role] = hashes
            return RowHistory(tuple(parts), self.is_complete)
        earlier = self.roles(hashes)
        for later in _RECORDED[role + 1 :]:
            if len(parts[later]):
                parts[later] = parts[later][~_matched(parts[later], hashes[earlier == later])]
        joined = np.concatenate([parts[role], hashes[earlier > role]])
        parts[role] = joined if len(joined) <= MAX_ROWS else joined[:MAX_ROWS].copy()
        is_whole = role is Role.TEST or len(joined) <= MAX_ROWS
        return RowHistory(tuple(parts), self.is_complete and is_whole)

    def store(self, contents: Contents) -> None:
        """Add the history to a file's contents."""
        contents.facts["seen_is_complete"] = self.is_complete
        for role, hashes in zip(_RECORDED, self.by_role, strict=True):
            contents.arrays[f"seen_in_{role.name.lower()}"] = hashes

    @classmethod
    def restore(cls, contents: Contents) -> Self | None:
        """Return the history that a file holds, if it holds one."""
        if "seen_is_complete" not in contents.facts:
            return None
        names = (f"seen_in_{role.name.lower()}" for role in _RECORDED)
        by_role = tuple(contents.array(name, np.uint64, (None,)) for name in names)
        return cls(by_role, from_json(bool, contents.facts["seen_is_complete"]))

    def _overlaps(self, hashes: Hashes) -> bool:
        """Return whether more of these rows equal learned ones than honest duplicates explain.

        Among few distinct values, new rows often equal old ones. If all rows are independent draws
        and a share p of them is given, a value that occurs t times is in both sets with the chance
        1 - p^t - (1 - p)^t. A binomial tail at the mean of those chances bounds how likely it is
        that so many values are.
        """
        sums = np.array([part.sum() for part in self.by_role])
        if hashes.sum() in (sums[Role.VALIDATION], *sums.cumsum()):  # It is the very same set.
            return True
        rows = np.concatenate([hashes, *self.by_role[: Role.TEST]])
        _, values, counts = np.unique(rows, return_inverse=True, return_counts=True)
        given = np.bincount(values[: len(hashes)], minlength=len(counts))
        in_both = (given > 0) & (given < counts)
        if in_both.sum() == len(rows) - len(counts) >= min(FEWEST_LEAKED, len(hashes)):
            return True  # Neither set has a duplicate of its own, so these are hardly chance.
        share = len(hashes) / len(rows)
        chances = 1 - share**counts - (1 - share) ** counts
        telling = (counts > 1) & (chances < 0.9)  # A common value is in both sets in any case.
        if not (found := int(in_both[telling].sum())):
            return False
        return bool(bdtrc(found - 1, int(telling.sum()), chances[telling].mean()) < FALSE_ALARM)


def _matched(hashes: Hashes, known: Hashes) -> Mask:
    """Return which hashes are among the known ones, where each known one can match only once."""
    order, ascending = np.argsort(hashes, kind="stable"), np.sort(known)
    wanted = hashes[order]
    occurrence = np.arange(len(wanted)) - wanted.searchsorted(wanted)
    available = ascending.searchsorted(wanted, "right") - ascending.searchsorted(wanted)
    matched = np.empty(len(hashes), bool)
    matched[order] = occurrence < available
    return matched
