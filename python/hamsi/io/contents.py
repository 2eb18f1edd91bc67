"""What a model file holds, and checked ways to take it out."""

import json
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamsi._types import Array

T = TypeVar("T")
Scalar = TypeVar("Scalar", bound=np.generic)

_LABEL_TYPES = ({str}, {int}, {float}, {bool})


class DamageError(ValueError):
    """Contents that do not fit together. The message goes after the file's name."""


def expect(condition: object, problem: str) -> None:
    """Refuse the contents unless the condition holds."""
    if not condition:
        raise DamageError(problem)


def from_json(kind: type[T], data: object) -> T:
    """Build nested dataclasses from parsed JSON, checking every type."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise DamageError(f"its {kind.__name__} is wrong: {error}") from None


@dataclass
class Contents:
    """Facts that JSON can hold, and named arrays."""

    facts: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    def array(
        self, name: str, dtype: type[Scalar], shape: tuple[int | None, ...]
    ) -> NDArray[Scalar]:
        """Return a finite array of this type and shape. None in the shape allows any length."""
        expect(name in self.arrays, f"it lacks {name}")
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        expect(fits and array.dtype == dtype, f"its {name} is {array.dtype} of shape {array.shape}")
        expect(array.dtype.kind != "f" or np.isfinite(array).all(), f"its {name} is not finite")
        return array

    def put_labels(self, name: str, labels: Array) -> None:
        """Store ids or class labels: numbers as they are, and anything else as a JSON list."""
        if labels.dtype.kind in "biuf" and labels.itemsize <= 8:
            self.arrays[name] = labels
            return
        listed = [item.item() if isinstance(item, np.generic) else item for item in labels.tolist()]
        if labels.dtype.kind not in "OUT" or set(map(type, listed)) not in _LABEL_TYPES:
            raise ValueError(f"cannot save {name} such as {labels[0]!r}; use text or numbers")
        self.arrays[f"{name}.json"] = np.frombuffer(json.dumps(listed).encode(), np.uint8)

    def has_labels(self, name: str) -> bool:
        """Return whether `put_labels` stored any under this name."""
        return name in self.arrays or f"{name}.json" in self.arrays

    def labels(self, name: str) -> Array:
        """Return what `put_labels` stored, if the labels are distinct and of one type."""
        if name in self.arrays:
            labels = self.array(name, self.arrays[name].dtype.type, (None,))
            expect(labels.dtype.kind in "biuf", f"its {name} are {labels.dtype}")
            if (labels[:-1] < labels[1:]).all():
                return labels
            listed = labels.tolist()
        else:
            listed = json.loads(self.array(f"{name}.json", np.uint8, (None,)).tobytes())
            kinds = set(map(type, listed)) if isinstance(listed, list) else None
            expect(kinds in _LABEL_TYPES, f"its {name} are not of one type")
            labels = np.array(listed, object)
            expect(kinds != {float} or np.isfinite(listed).all(), f"its {name} are not finite")
        expect(len(set(listed)) == len(listed), f"its {name} repeat")
        return labels
