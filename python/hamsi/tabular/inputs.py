"""Checks the features, labels and weights that a caller gives to a model for tables."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import _safe_indexing, check_X_y
from sklearn.utils.validation import validate_data

from hamsi._types import Array, Data, Doubles, Matrix
from hamsi.data.arrays import as_column, refuse_rows
from hamsi.data.examples import Examples
from hamsi.data.sparse import check_indices, is_sparse
from hamsi.distributed import ProcessGroup

# The core and the predictions find NaN on their own passes over the features, and name its row.
FEATURE_CHECKS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": False,
}


def check_examples(
    model: BaseEstimator, X: Data, y: Data, weights: Data, group: ProcessGroup
) -> Examples:
    """Return C-ordered or CSR features with their labels, as this process's part of a table."""
    names, regression = None, isinstance(model, RegressorMixin)
    if isinstance(X, Examples):
        X, y, names = X.features, X.labels, X.names
    is_empty = group.size > 1 and not has_rows(X)
    if group.any(is_empty):
        X, y = _with_a_lent_row(X, y, group, is_empty)
    if hasattr(X, "columns"):
        names = _column_names(X)
    examples = Examples(*_check_rows(model, X, y, regression), names, regression)
    if is_empty:
        examples = examples[:0]
    if weights is not None:
        examples.weights = sample_weights(weights, len(examples))
    return examples if group.size == 1 else _like_the_others(examples, group)


def has_rows(X: Data) -> bool:
    """Return whether a process was given any rows."""
    return X is not None and (X.shape[0] if hasattr(X, "shape") else len(X)) > 0


def _is_plain(X: Data) -> bool:
    """Return whether scikit-learn's checks, as slow as a small fit, would leave X as it is."""
    dense = type(X) is np.ndarray and X.flags.c_contiguous
    return (
        (dense or type(X) in (sparse.csr_matrix, sparse.csr_array))
        and X.dtype in (np.float32, np.float64)
        and X.ndim == 2
        and 0 not in X.shape
    )


def sample_weights(given: ArrayLike | None, rows: int) -> Doubles:
    """Return a checked copy of the weights, which are 1 if none are given."""
    if given is None:
        return np.ones(rows)
    column = np.full(rows, given) if isinstance(given, Real) else given
    weights = as_column(column, "weight").astype(float)
    if len(weights) != rows:
        raise ValueError(f"there are {len(weights)} weights for {rows} rows")
    is_bad = ~np.isfinite(weights) | (weights < 0)
    refuse_rows(is_bad, weights, "the weight {} is negative or not finite")
    return weights


def as_pair(validation: Data) -> tuple[Data, Data]:
    """Return the X and y of validation data. Both are None in a process that was given none."""
    if validation is None or isinstance(validation, Examples):
        return validation, None
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise TypeError("validation must be a pair (X, y), a fraction or a splitter")
    return validation[0], validation[1]


def _check_rows(model: BaseEstimator, X: Data, y: Data, regression: bool) -> tuple[Matrix, Array]:
    check_indices(X)
    labels = np.asarray(y)
    if labels.dtype.kind == "f" and labels.ndim:
        finite = np.isfinite(labels).all(axis=tuple(range(1, labels.ndim)))
        refuse_rows(~finite, labels, "y holds NaN or infinity: {}")
    are_numbers = labels is y and labels.dtype.kind in "biuf"
    if not (are_numbers and _is_plain(X) and labels.shape == X.shape[:1]):
        targets = {"multi_output": regression, "y_numeric": regression}
        X, labels = check_X_y(X, y, order="C", estimator=model, **targets, **FEATURE_CHECKS)
    if regression:
        labels = np.array(labels, np.float64, order="C").reshape(len(labels), -1)
    return X, labels


def _column_names(frame: Data) -> tuple[str, ...] | None:
    """Return a frame's names if scikit-learn would hold later frames to them."""
    validate_data(holder := BaseEstimator(), frame, skip_check_array=True)
    return tuple(holder.feature_names_in_) if hasattr(holder, "feature_names_in_") else None


def _with_a_lent_row(X: Data, y: Data, group: ProcessGroup, is_empty: bool) -> tuple[Data, Data]:
    """Lend a row to any process that has none, so that all can learn the table's form."""
    parts = () if is_empty else (X, y)
    row = tuple(_safe_indexing(it.tocsr() if is_sparse(it) else it, [0]) for it in parts)
    if not (lent := group.first(row)):
        raise ValueError("no process has any rows")
    return (lent[0], lent[1]) if is_empty else (X, y)


def _like_the_others(examples: Examples, group: ProcessGroup) -> Examples:
    """Check that all processes' rows have one form, and give them one precision."""
    features, form = examples.features, "sparse" if is_sparse(examples.features) else "dense"
    group.agree("their features", f"{features.shape[1]} {form} columns")
    group.agree(
        "their number of targets", examples.labels.shape[1] if examples.regression else None
    )
    dtype = group.allreduce(features.dtype, np.promote_types)
    return replace(examples, features=features.astype(dtype, copy=False), group=group)
