"""User and item ids, and the codes that stand for them in the core."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np

from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Array, Codes, Data, Indices, Mask, Vector
from hamsi.data.arrays import RowError, as_column, frozen, picked_rows, refuse_rows
from hamsi.data.frames import factorized_texts
from hamsi.errors import Message, Setting

IdKind = Literal["integer", "text"]

# The one spelling of each integer. Any other, such as 007, +7 or 7.0, is text.
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,38}")

_INT64 = np.iinfo(np.int64)


class Vocabulary:
    """Distinct ids. An id's code is its position; an unknown id's code is `len(self)`.

    `ids` is an int64 array, or an object array of text or of integers beyond 64 bits.
    """

    def __init__(self, ids: Array) -> None:
        self.ids = frozen(ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __reduce__(self) -> tuple[object, ...]:
        return Vocabulary, (self.ids,)

    @property
    def kind(self) -> IdKind:
        """Whether the ids are integers or text."""
        return "text" if len(self) and isinstance(self.ids[0], str) else "integer"

    def find(self, ids: Data, name: str, team: core.Team) -> Codes:
        """Return the codes of a column of ids. `name` says what they are, for errors."""
        ids = _as_encoded_by_its_library(ids, team)
        if not isinstance(ids, IdColumn):
            column = as_column(ids, f"{name} id")
            if self.kind == "integer" and _fits_core(column):
                return self.look_up(column, team)
            ids = encode(column, name, team)
        codes: Codes = ids.codes
        return self.translate(ids.vocabulary, name, team)[codes]

    def translate(self, other: "Vocabulary", name: str, team: core.Team) -> Codes:
        """Return the code here of each id in `other`."""
        self.check_kind(other, name)
        return self.look_up(other.ids, team)

    def check_kind(self, other: "Vocabulary", name: str) -> None:
        """Refuse text ids where these are integers, or the reverse, since none could match."""
        if len(self) and len(other) and other.kind != self.kind:
            raise TypeError(
                f"the model has {self.kind} {name} ids, such as {self.ids[:1].tolist()[0]!r}, but "
                f"was given {other.kind} ones, such as {other.ids[:1].tolist()[0]!r}. Convert "
                'them, or build all ratings with ids="text"'
            )

    def look_up(self, ids: Array, team: core.Team) -> Codes:
        """Return the codes of ids that are known to be of this vocabulary's kind."""
        if self.ids.dtype == np.int64 and ids.dtype != object:
            return self._index.find(ids, team)
        codes = map(self._code_by_id.get, ids.tolist(), repeat(len(self)))
        return np.fromiter(codes, np.int32, len(ids))

    def lacks(self, ids: Array) -> Mask:
        """Return which of some ids, of this vocabulary's kind, are not in it."""
        return np.equal(self.look_up(ids, make_team(1)), len(self))

    def parse(self, texts: Sequence[str], name: str) -> Array:
        """Return ids that were typed as text, in this vocabulary's kind."""
        if self.kind == "text":
            return np.array(texts, object)
        for text in texts:
            if not PLAIN_INTEGER.fullmatch(text):
                raise ValueError(f"the model's {name} ids are integers, unlike {text!r}")
        return np.array([int(text) for text in texts], object)

    @cached_property
    def _index(self) -> core.IdIndex:
        return core.IdIndex(self.ids)

    @cached_property
    def _code_by_id(self) -> dict[int | str, int]:
        return dict(zip(self.ids.tolist(), range(len(self)), strict=True))


@dataclass(frozen=True, eq=False)
class IdColumn:
    """A column of ids, as codes into an ascending vocabulary that has no unused id."""

    vocabulary: Vocabulary
    codes: Codes

    @classmethod
    def from_labels(cls, labels: list[int] | list[str], positions: Array) -> Self:
        """Build the column `labels[positions]`, where every label is used, in any order."""
        ascending: list[Any] = sorted(set[Any](labels))
        narrow = not ascending or (
            isinstance(ascending[0], int)
            and ascending[0] >= _INT64.min
            and int(ascending[-1]) <= _INT64.max
        )
        vocabulary = Vocabulary(np.array(ascending, dtype=np.int64 if narrow else object))
        codes = np.array([vocabulary._code_by_id[label] for label in labels], np.int32)
        return cls(vocabulary, frozen(codes.take(positions)))

    def __len__(self) -> int:
        return len(self.codes)

    def decode(self) -> Array:
        """Return each row's id."""
        return self.vocabulary.ids[self.codes]

    def take(self, rows: slice | Array, team: core.Team) -> "IdColumn":
        """Return some rows, with a vocabulary of just their ids."""
        codes = picked_rows(self.codes, rows)
        used = core.distinct_ids(codes, team)
        if len(used) < len(self.vocabulary):
            codes = frozen(core.IdIndex(used).find(codes, team))
        return IdColumn(Vocabulary(self.vocabulary.ids[used]), codes)


def encode(ids: Data, name: str, team: core.Team, *, as_text: bool = False) -> IdColumn:
    """Check and encode a column of integer or text ids. `as_text` turns integers into text."""
    ids = _as_encoded_by_its_library(ids, team)
    if not isinstance(ids, IdColumn):
        column = as_column(ids, f"{name} id")
        if column.dtype.kind == "f":
            column = _whole_numbers(column, name)
        if column.dtype.kind not in "iuOUST":
            raise TypeError(f"{name} ids must be integers or text, not {column.dtype}")
        if column.dtype.kind in "iu" and (column.dtype != np.uint64 or _below_2_63(column)):
            ids = _encode_integers(column if _fits_core(column) else column.astype(np.int64), team)
        else:
            ids = _encode_objects(column, name, as_text)
    if as_text and ids.vocabulary.kind != "text":
        return IdColumn.from_labels([str(key) for key in ids.vocabulary.ids.tolist()], ids.codes)
    encoded: IdColumn = ids
    return encoded


def _as_encoded_by_its_library(ids: Data, team: core.Team) -> Data:
    """Encode a frame's column of text without a Python string for each row. Pass on any other."""
    found = factorized_texts(ids, team)
    return ids if found is None else IdColumn.from_labels(*found)


def _below_2_63(column: Array) -> bool:
    return bool(column.max(initial=0) <= _INT64.max)


def _fits_core(column: Array) -> bool:
    return column.dtype in (np.int32, np.int64) and column.flags.aligned


def _whole_numbers(column: Vector, name: str) -> Indices:
    refuse_rows(column != np.floor(column), column, f"the {name} id {{}} is not a whole number")
    exact_below = 2.0 ** (np.finfo(column.dtype).nmant + 1)
    problem = f"the {name} id {{}} is too large to be exact in {column.dtype}; pass integers"
    refuse_rows(np.abs(column) >= exact_below, column, problem)
    return column.astype(np.int64)


def _encode_integers(column: Array, team: core.Team) -> IdColumn:
    vocabulary = Vocabulary(core.distinct_ids(column, team))
    return IdColumn(vocabulary, frozen(vocabulary._index.find(column, team)))


def _encode_objects(column: Array, name: str, as_text: bool) -> IdColumn:
    first_rows, positions = _number_objects(column, name)
    rows = first_rows.tolist()
    labels: list[Any] = list(map(_label, column[first_rows].tolist(), repeat(name), rows))
    if as_text:
        labels = [str(label) for label in labels]
    for label, row in zip(labels, rows, strict=True):
        if type(label) is not type(labels[0]):
            mixed = f"the {name} ids mix integers and text, as in {labels[0]!r} and {label!r}"
            raise RowError(
                Message(mixed, "; ", Setting("ids", '"text"'), " reads them all as text"), row
            )
    return IdColumn.from_labels(labels, positions)


def _number_objects(column: Array, name: str) -> tuple[Indices, Codes]:
    """Return the first row that has each distinct object, and each row's place among those."""
    with suppress(ValueError):  # The core takes only plain text, which is the usual case.
        return core.number_texts(column)
    keys, first_rows = column.tolist(), dict[Any, int]()
    try:
        rows = np.fromiter(map(first_rows.setdefault, keys, range(len(keys))), np.int64, len(keys))
    except TypeError as error:
        raise TypeError(f"{name} ids must be integers or text: {error}") from None
    firsts, places = np.array(list(first_rows.values()), np.int64), np.empty(len(keys), np.int32)
    places[firsts] = np.arange(len(firsts))
    return firsts, places[rows]


def _label(key: object, name: str, row: int) -> int | str:
    if isinstance(key, str):
        return str(key)
    if isinstance(key, bytes):
        return key.decode()
    if isinstance(key, Integral) and not isinstance(key, bool):
        return int(key)
    if isinstance(key, float) and key.is_integer() and abs(key) < 2**53:
        return int(key)
    raise RowError(f"the {name} id {key!r} is neither an integer nor text", row)
