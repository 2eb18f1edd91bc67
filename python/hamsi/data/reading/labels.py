"""Turns a file's column of labels into classes."""

import warnings

import numpy as np

from hamsi._native.threads import make_team
from hamsi._types import Array
from hamsi.data.arrays import RowError
from hamsi.data.ids import IdColumn, encode
from hamsi.data.reading.dialect import MISSING_MARK, is_number
from hamsi.data.reading.sources import ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO
from hamsi.data.reading.table import Column
from hamsi.errors import Message, Setting


def as_labels(column: Column, classes: Array | None) -> Array:
    """Return integers or text, as written. Each must be one of a model's `classes`, if given."""
    if isinstance(column, np.ndarray) and column.dtype == bool:
        column = column.astype(str)  # The same table's CSV file would spell them so.
    ids = encode(column, "label", make_team())
    texts = [str(label) for label in ids.vocabulary.ids.tolist()]
    if classes is not None:
        return classes[_positions_among(classes, texts, ids)[ids.codes]]
    if ids.vocabulary.ids.dtype != object:
        return ids.decode()
    _check_lengths(texts, ids)
    _check_numbers(texts, ids)
    _warn_of_twins(texts)
    return np.array(texts)[ids.codes]


def _positions_among(classes: Array, texts: list[str], ids: IdColumn) -> Array:
    known = classes.tolist()
    places = {_number(str(label)): i for i, label in enumerate(known) if is_number(str(label))}
    spelled = {str(label): i for i, label in enumerate(known)}
    # One file may write +1 or 1.0 where another writes 1.
    positions = [
        spelled.get(text, places.get(_number(text), -1) if is_number(text) else -1)
        for text in texts
    ]
    _refuse([position < 0 for position in positions], ids, "is not among the training labels")
    return np.array(positions)


def _check_lengths(texts: list[str], ids: IdColumn) -> None:
    """Refuse one huge label, since NumPy pads every row to it at four bytes a character."""
    lengths = np.array([len(text) + 1 for text in texts])
    most_bytes = max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * lengths[ids.codes].sum())
    if 4 * lengths.max() * len(ids) > most_bytes:
        problem = f"the label has {lengths.max() - 1:,} characters, far more than the others"
        raise RowError(problem, int(lengths[ids.codes].argmax()))


def _check_numbers(texts: list[str], ids: IdColumn) -> None:
    """Refuse, among numbers, a fraction or a mark for a missing value, which is not a class."""
    missing = [MISSING_MARK.fullmatch(text) is not None for text in texts]
    present = [text for text, absent in zip(texts, missing, strict=True) if not absent]
    if all(map(is_number, present)):
        _refuse(missing, ids, "marks a missing value")
        fractions = [not _number(text).is_integer() for text in texts]
        advice = "; choose the labels with ", Setting("target", "")
        _refuse(fractions, ids, "is a fraction, not a class", *advice)


def _warn_of_twins(texts: list[str]) -> None:
    """Warn of Cat and cat, or 1 and 1.0, which are likely one class. A and a are likely two."""
    first_spellings: dict[float | str, str] = {}
    for text in texts:
        plain = text.casefold().rstrip(".") if len(text) > 1 else text
        twin = first_spellings.setdefault(_number(text) if is_number(text) else plain, text)
        if twin != text:
            warnings.warn(f"the labels {twin!r} and {text!r} are kept as two classes", stacklevel=1)
            return


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _refuse(bad_labels: list[bool], ids: IdColumn, *problem: object) -> None:
    if any(bad_labels):
        row = int(np.array(bad_labels)[ids.codes].argmax())
        label = ids.vocabulary.ids.tolist()[ids.codes[row]]
        raise RowError(Message(f"the label {label!r} ", *problem), row)
