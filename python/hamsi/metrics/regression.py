"""The errors of predicted numbers, such as ratings."""

import math

import numpy as np

from hamsi._types import Array
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup


def rmse(
    predictions: Array,
    truths: Array,
    weights: Array | None = None,
    group: ProcessGroup = SINGLE_PROCESS,
) -> float:
    """Return the root of the weighted mean squared error, over the rows of all processes."""
    errors = np.subtract(predictions, truths, dtype=np.float64)
    return math.sqrt(weighted_mean(np.square(errors, out=errors), weights, group))


def mae(predictions: Array, truths: Array, weights: Array | None = None) -> float:
    """Return the weighted mean absolute error."""
    errors = np.subtract(predictions, truths, dtype=np.float64)
    return weighted_mean(np.abs(errors), weights, SINGLE_PROCESS)


def weighted_mean(values: Array, weights: Array | None, group: ProcessGroup) -> float:
    """Return the mean of the values of all processes, added up in double precision."""
    if weights is None:
        sums = values.sum(dtype=float), values.size
    else:
        sums = np.multiply(values, weights, dtype=float).sum(), weights.sum(dtype=float)
    total, weight = group.reduce(np.array(sums))
    return float(total / weight)
