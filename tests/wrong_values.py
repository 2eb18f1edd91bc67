"""What a caller might pass in place of a right argument."""

import math
from enum import Enum

import numpy as np

# Sizes that a machine might really allocate are left out.
HUGE = [2**45, 2**61, 2**63 - 1, -(2**63), 2**64]
ODD_NUMBERS = [math.nan, math.inf, -math.inf, -1.0, 0.0, 1e-45, 3e38, 1e300]


def wrong_values(right):
    """Near misses of the same type, and a few values of other types."""
    return [*_near_misses(right), None, "text"]


def _near_misses(right):
    match right:
        case bool():
            return [not right]
        case Enum():
            return [member for member in type(right) if member is not right]
        case int():
            return [0, -1, right - 1, right + 1, 1025, *HUGE, 0.5]
        case float():
            return ODD_NUMBERS
        case np.ndarray():
            return _wrong_arrays(right)
        case dict():
            changed = [right | {key: bad} for key in right for bad in _wrong_contents(right[key])]
            return [{}, *changed, *(right | {key: right[key][1:]} for key in right)]
        case list() | tuple():
            changed = [
                [*right[:at], wrong, *right[at + 1 :]]
                for at in range(len(right))
                for wrong in wrong_values(right[at])
            ]
            return [[], right[:-1], right * 2, *changed]
    if type(right).__module__.endswith(".core"):
        return [type(right).__new__(type(right))]
    return []


def _wrong_arrays(right):
    plain = right.astype(str) if right.dtype == object else right
    unaligned = np.frombuffer(b"?" + plain.tobytes(), plain.dtype, offset=1).reshape(right.shape)
    return [
        *(right[:0], right[:-1], right[..., :-1], np.concatenate([right, right])),
        *(right[None], right.ravel(), np.zeros((), right.dtype), right.T, right[::-1]),
        *(np.empty((0, 2**55), right.dtype), unaligned, right.tolist()),
        *(np.ones(right.shape, dtype) for dtype in (np.int8, np.int64, np.float64, object)),
        *_wrong_contents(right),
    ]


def _wrong_contents(right):
    if right.size == 0:
        return []
    if right.dtype.kind == "f":
        odd = [math.nan, math.inf, -1]
    elif right.dtype.kind in "UO":
        odd = ["", "\ud800", None, 7]
    else:
        odd = [
            -1,
            int(right.max()) % 2**30 + 1,
            np.iinfo(right.dtype).min,
            np.iinfo(right.dtype).max,
        ]
    arrays = [np.zeros_like(right)]
    for number in odd:
        arrays += [np.full_like(right, number), right.copy()]
        arrays[-1].flat[-1] = number
    return arrays
