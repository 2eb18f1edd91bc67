"""A fitted factorization's predictions in plain NumPy, which checks nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi import MatrixFactorization


def predict_rows(model: MatrixFactorization, users: NDArray[Any], items: NDArray[Any]) -> Any:
    """Unclipped predictions for row numbers, not ids."""
    products = np.einsum("ij,ij->i", model.user_factors_[users], model.item_factors_[items])
    return products + model.user_biases_[users] + model.item_biases_[items] + model.mean_
