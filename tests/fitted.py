"""What tests compare of two fitted models."""

import numpy as np

import hamsi


def weights_of(model):
    model = getattr(model, "classifier_", model)
    if isinstance(model, hamsi.MatrixFactorization):
        arrays = model.user_factors_, model.item_factors_, model.user_biases_, model.item_biases_
    elif hasattr(model, "coefs_"):
        arrays = *model.coefs_, *model.intercepts_
    else:
        arrays = model.coef_, model.intercept_
    return np.concatenate([array.ravel() for array in arrays])


def curves(model):
    return [(r.objective, r.training_error, r.validation_error or 0) for r in model.report_.history]
