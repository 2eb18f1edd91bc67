"""Reads one column of a real table as numbers or as categories, either of which may be blank."""

import math
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from hamsi._types import Array
from hamsi.data.arrays import RowError, refuse_rows
from hamsi.errors import Message, Setting

Numbers = NDArray[np.float64]

LARGEST_NUMBER = np.float64(np.finfo(np.float32).max)

# DuckDB runs these patterns too, so they keep to what its expressions share with Python's.
BLANK = r"(?i)|nan?|nat|<na>|#?n/a|null|\?"
BLANK_AMONG_NUMBERS = rf"{BLANK}|none|[-.]"
# This is wider than what can be read, so "1,5" and "$20" are refused, not taken for categories.
LIKE_A_NUMBER = "[-+\u2212($€£₺ ]*[.,]?[0-9][0-9.,' \u00a0\u202f]*([eE][-+]?[0-9]+)?[-%$€£₺)]?"
ZERO_PADDED = r"0[0-9]+"

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].+)?")
_TRUTHS = {"false": 0.0, "true": 1.0}
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of text: its distinct texts in order, and each row's place among them.

    A blank is the empty text.
    """

    texts: tuple[str, ...]
    codes: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> "Categories":
        return Categories(self.texts, self.codes[rows])

    def decode(self) -> Array:
        """Return each row's text."""
        return np.array(self.texts, object)[self.codes]


Values = Array | Categories


def as_categories(column: Values, name: str) -> Categories:
    """Return every value as text. 1 and 1.0 are the same, since a blank makes integers floats."""
    if isinstance(column, Categories):
        return column
    values = (column.astype(str) if column.dtype.kind == "M" else column).tolist()
    try:
        spellings = {value: _spelling(value) for value in set(values)}
    except TypeError as error:
        raise TypeError(f"the column {name!r} holds neither numbers nor text: {error}") from None
    texts = sorted(set(spellings.values()))
    places = {text: place for place, text in enumerate(texts)}
    codes = {value: places[text] for value, text in spellings.items()}
    return Categories(tuple(texts), np.fromiter(map(codes.get, values), np.intp, len(values)))


def as_numbers(column: Values, name: str, advice: str | Message = "") -> Numbers:
    """Return every value as a number, or NaN for a blank. A date counts the days since 1970."""
    numbers: Numbers
    if isinstance(column, Categories) or column.dtype.kind not in "biufmM":
        categories = as_categories(column, name)
        parsed = [_number(text) for text in categories.texts]
        if (bad := np.array([number is None for number in parsed])[categories.codes]).any():
            text = categories.texts[categories.codes[row := int(bad.argmax())]][:60]
            raise RowError(Message(f"the {name!r} cell {text!r} is not a number", advice), row)
        numbers = np.array(parsed)[categories.codes]
    elif column.dtype.kind in "mM":
        spans = column - np.datetime64(0, "D") if column.dtype.kind == "M" else column
        numbers = spans / np.timedelta64(1, "D")
    else:
        numbers = column.astype(np.float64, copy=False)
    quoted = repr(name).replace("{", "{{").replace("}", "}}")
    too_large = np.abs(numbers) > LARGEST_NUMBER
    refuse_rows(too_large, numbers, f"the {quoted} cell {{}} is not a finite 32-bit number")
    return numbers


def as_either(column: Values, name: str, weights: Numbers | None = None) -> Numbers | Categories:
    """Return numbers if most filled cells, by weight, look like them, and else categories."""
    if isinstance(column, Categories):
        return column
    if column.dtype.kind in "biufmM":
        numbers = as_numbers(column, name)
        counted = numbers if weights is None else numbers[weights > 0]
        return as_categories(column, name) if np.isnan(counted).all() else numbers
    categories = as_categories(column, name)
    balance, counts = 0.0, np.bincount(categories.codes, weights).tolist()
    for text, count in zip(categories.texts, counts, strict=True):
        if count and re.fullmatch(ZERO_PADDED, text):  # It is a postcode or an id.
            return categories
        if not re.fullmatch(BLANK_AMONG_NUMBERS, text):
            numeric = re.fullmatch(LIKE_A_NUMBER, text) or _number(text) is not None
            balance += count if numeric else -count
    if balance <= 0:
        return categories
    advice = Message("; if the column holds categories, name it in ", Setting("categorical", ""))
    return as_numbers(categories, name, advice)


def float_type(low: Array, high: Array) -> type[np.float32 | np.float64]:
    """Return float32 for columns with these least and greatest values, unless one needs float64.

    It does if a number is beyond 2**24, where float32 starts to skip whole numbers, or if it
    varies by less than a thousandth of its size, which would leave under four digits of that.
    """
    size, spread = np.maximum(-low, high), high - low
    is_close = (spread > 0) & (spread < size / 1000)
    return np.float64 if (is_close | (size > 2**24)).any() else np.float32


def _spelling(value: object) -> str:
    text = "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
    if re.fullmatch(BLANK, text):
        return ""
    return text.removesuffix(".0") if re.fullmatch(r"-?\d+\.0", text) else text


def _number(text: str) -> float | None:
    if re.fullmatch(BLANK_AMONG_NUMBERS, text):
        return math.nan
    try:
        if _DATE.fullmatch(text):
            time = datetime.fromisoformat(text)
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / _SECONDS_A_DAY
        return None if "_" in text else float(text)  # Python reads 1_2 as twelve.
    except ValueError:
        return _TRUTHS.get(text.lower())
