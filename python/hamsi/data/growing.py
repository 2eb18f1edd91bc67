"""Arrays and vocabularies that take new rows without copying the old ones each time."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hamsi._native import core
from hamsi._types import Array, Codes
from hamsi.data.arrays import frozen
from hamsi.data.ids import Vocabulary

T = TypeVar("T", bound=np.generic)


class GrowingArray(Generic[T]):
    """Rows with spare room behind them. The array that it starts from is never written to.

    Attributes:
        rows: A read-only view of the rows so far.
    """

    def __init__(self, rows: NDArray[T]) -> None:
        self.rows = frozen(rows.view())
        self._storage = self.rows

    def __reduce__(self) -> tuple[object, ...]:
        return GrowingArray, (self.rows,)

    def append(self, rows: Array) -> None:
        """Add rows at the end. If there are none yet, the array is taken without a copy."""
        if len(self.rows) == 0:
            self.rows = self._storage = frozen(rows.view())
            return
        old, new = len(self.rows), len(self.rows) + len(rows)
        self._make_room(new, np.promote_types(self.rows.dtype, rows.dtype))
        self._storage[old:new] = rows
        self.rows = frozen(self._storage[:new])

    def replace(self, positions: Array, rows: ArrayLike) -> None:
        """Overwrite some rows."""
        self._make_room(len(self.rows), self.rows.dtype)
        self._storage[positions] = rows

    def _make_room(self, length: int, dtype: np.dtype[Any]) -> None:
        storage = self._storage
        if length > len(storage) or dtype != storage.dtype or not storage.flags.writeable:
            self._storage = np.empty((length + length // 4 + 64, *storage.shape[1:]), dtype)
            self._storage[: len(self.rows)] = self.rows
            self.rows = frozen(self._storage[: len(self.rows)])


class GrowingVocabulary(Vocabulary):
    """A fixed vocabulary, followed by the ids added since."""

    def __init__(self, base: Vocabulary) -> None:
        super().__init__(base.ids)
        self._base = base
        self._all_ids = GrowingArray(base.ids)
        self._added: dict[int | str, int] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return GrowingVocabulary, (self.fixed(),)

    def fixed(self) -> Vocabulary:
        """Return the ids so far, as a vocabulary that later ones do not change."""
        return Vocabulary(self.ids) if self._added else self._base

    def codes_if_added(self, other: Vocabulary, name: str, team: core.Team) -> Codes:
        """Return the code that each id in `other` will have once the new ones are appended."""
        codes = self.translate(other, name, team)
        if len(new := np.flatnonzero(codes == len(self))) > 1:
            codes[new] += np.arange(len(new), dtype=np.int32)
        return codes

    def add(self, other: Vocabulary, name: str, team: core.Team) -> Codes:
        """Append the ids in `other` that are new, and return the codes of all of its ids."""
        if other is self._base:
            return np.arange(len(other), dtype=np.int32)
        codes = self.codes_if_added(other, name, team)
        self.append(other.ids[codes >= len(self)])
        return codes

    def append(self, ids: Array) -> None:
        """Give the next codes to ids that are new."""
        if len(ids) == 0:
            return
        self._added.update(zip(ids.tolist(), range(len(self), len(self) + len(ids)), strict=True))
        self._all_ids.append(ids)
        self.ids = self._all_ids.rows

    def look_up(self, ids: Array, team: core.Team) -> Codes:
        """Return the codes of ids that are known to be of this vocabulary's kind."""
        codes = self._base.look_up(ids, team)
        if self._added:
            missing, unknown = codes == len(self._base), len(self)
            codes[missing] = [self._added.get(key, unknown) for key in ids[missing].tolist()]
        return codes
