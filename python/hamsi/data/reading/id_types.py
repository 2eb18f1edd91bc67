"""Gives a file's id columns the types that the caller asks for."""

import re
import warnings
from typing import Literal

import numpy as np

from hamsi._checks import check_choice
from hamsi._native.threads import make_team
from hamsi.data.arrays import refuse_rows
from hamsi.data.ids import PLAIN_INTEGER, IdColumn, encode
from hamsi.data.reading.table import Column
from hamsi.errors import Setting, SettingWarning

IdReading = Literal["auto", "text", "integer"]
IdReadings = IdReading | tuple[IdReading, IdReading]

# pandas writes 7.0 for 7 once a column has held a NaN.
_WHOLE = re.compile(rf"({PLAIN_INTEGER.pattern})(\.00?)?")
_FORMATTED = re.compile(rf"{_WHOLE.pattern}|-?[1-9][0-9]{{0,2}}([,.\s][0-9]{{3}})+")


def id_readings(ids: IdReadings) -> tuple[IdReading, IdReading]:
    """Check the caller's choice, and return the one for users and the one for items."""
    pair = ids if isinstance(ids, tuple | list) and len(ids) == 2 else (ids, ids)
    for reading in pair:
        check_choice("ids", reading, ("auto", "text", "integer"))
    return pair[0], pair[1]


def as_ids(column: Column, name: str, reading: IdReading) -> IdColumn:
    """Encode a column of ids. `name` says whose they are."""
    ids = encode(column, name, make_team(), as_text=reading == "text")
    if reading == "text" or ids.vocabulary.kind == "integer":
        return ids
    texts: list[str] = ids.vocabulary.ids.tolist()
    if reading == "auto":
        _warn_if_formatted(texts, name)
        return ids
    bad = np.array([_WHOLE.fullmatch(text) is None for text in texts])
    if bad.any():
        refuse_rows(bad[ids.codes], ids.decode(), f"the {name} id {{}} is not a plain integer")
    return IdColumn.from_labels([int(text.partition(".")[0]) for text in texts], ids.codes)


def _warn_if_formatted(texts: list[str], name: str) -> None:
    if all(map(_FORMATTED.fullmatch, texts)):
        example = next((text for text in texts if not PLAIN_INTEGER.fullmatch(text)), None)
        if example is not None:
            problem = f"the {name} ids look like formatted numbers, such as {example!r}"
            choices = Setting("ids", '"text"'), " or ", Setting("ids", '"integer"')
            advice = ", and were kept as text; pass ", *choices, " to settle it"
            warnings.warn(SettingWarning(problem, *advice), stacklevel=6)
