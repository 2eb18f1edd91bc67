"""The matrix factorization estimator, as scikit-learn's tools expect it."""

from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import RegressorTags

from hamsi.recommenders.factorization import plain


class MatrixFactorization(plain.MatrixFactorization, BaseEstimator):  # type: ignore[misc]  # noqa: D101
    __doc__ = plain.MatrixFactorization.__doc__

    def __sklearn_tags__(self) -> Any:
        return replace(
            super().__sklearn_tags__(), estimator_type="regressor", regressor_tags=RegressorTags()
        )
