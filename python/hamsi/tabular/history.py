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
FALSE_ALARM = 1e-4  # It is the chance that honest duplicates are taken for a leak.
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
        """Return the role that each of these rows has had. A recorded row matches only one."""
        roles = np.full(len(hashes), Role.NEW, np.int8)
        if not any(map(len, self.by_role)):
            return roles
        for role in _RECORDED if self._overlaps(hashes) else [Role.TEST]:
            open_rows = np.flatnonzero(roles == Role.NEW)
            roles[open_rows[_matched(hashes[open_rows], self.by_role[role])]] = role
        return roles

    def adding(self, hashes: Hashes, role: Role) -> "RowHistory":
        """Return this history with some rows in a role, unless they have had a lower one."""
        earlier, parts = self.roles(hashes), list(self.by_role)
        for later in _RECORDED[role + 1 :]:
            if len(parts[later]):
                parts[later] = parts[later][~_matched(parts[later], hashes[earlier == later])]
        is_added = earlier > role
        joined = np.concatenate([parts[role], hashes if is_added.all() else hashes[is_added]])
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

        Among few distinct values, new rows often equal old ones. If n learned and m given rows are
        independent draws, two equal rows are as likely to be any pair as any other, so they
        straddle the two sets with the chance 2nm / (n + m)^2. A binomial test on the rows that
        occur exactly twice in all tells whether too many do.
        """
        sums = np.array([part.sum() for part in self.by_role])
        if hashes.sum() in (sums[Role.VALIDATION], *sums.cumsum()):  # It is the very same set.
            return True
        learned = np.concatenate(self.by_role[: Role.TEST])
        old, old_counts = np.unique(learned, return_counts=True)
        new, new_counts = np.unique(hashes, return_counts=True)
        if (len(old), len(new)) == (len(learned), len(hashes)):
            return True  # Neither set has a duplicate of its own, so any match is a leak.
        straddling = len(np.intersect1d(old[old_counts == 1], new[new_counts == 1]))
        pairs = np.sum(np.unique(np.append(learned, hashes), return_counts=True)[1] == 2)
        chance = 2 * len(learned) * len(hashes) / (len(learned) + len(hashes)) ** 2
        return straddling > 0 and bool(bdtrc(straddling - 1, pairs, chance) < FALSE_ALARM)


def _matched(hashes: Hashes, known: Hashes) -> Mask:
    """Return which hashes are among the known ones, where each known one can match only once."""
    order, ascending = np.argsort(hashes, kind="stable"), np.sort(known)
    wanted = hashes[order]
    occurrence = np.arange(len(wanted)) - wanted.searchsorted(wanted)
    available = ascending.searchsorted(wanted, "right") - ascending.searchsorted(wanted)
    matched = np.empty(len(hashes), bool)
    matched[order] = occurrence < available
    return matched
