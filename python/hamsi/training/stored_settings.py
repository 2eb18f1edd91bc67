"""An estimator's arguments as JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np

from hamsi.io.contents import expect, from_json
from hamsi.solvers.names import BY_NAME
from hamsi.training.early_stopping import EarlyStopping

# A dict takes three levels. Printing or cloning a model recurses several times for each.
MAX_DEPTH = 16

_CLASSES: dict[str, type[Any]] = {type(one).__name__: type(one) for one in BY_NAME.values()}
_CLASSES["EarlyStopping"] = EarlyStopping


def encode_setting(value: Any) -> object:
    """Return a setting as JSON. A solver written in Python is code, so only its name is kept."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list | tuple | np.ndarray):
        return [encode_setting(part) for part in value]
    if isinstance(value, dict):
        return {"pairs": encode_setting(list(value.items()))}
    if _CLASSES.get(type(value).__name__) is type(value):
        return {"class": type(value).__name__, "fields": asdict(value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    return None if isinstance(value, np.random.RandomState) else type(value).__name__


def decode_setting(value: Any, depth: int = 0) -> Any:
    """Undo `encode_setting`. Sequences come back as tuples."""
    expect(depth <= MAX_DEPTH, f"it has a setting that is nested over {MAX_DEPTH} deep")
    if isinstance(value, list):
        return tuple(decode_setting(part, depth + 1) for part in value)
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return dict(decode_setting(value["pairs"], depth + 1))
    expect(value.get("class") in _CLASSES, f"it has the unknown setting {value!r:.80}")
    return from_json(_CLASSES[value["class"]], value["fields"])
