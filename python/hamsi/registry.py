"""The one list of models. It serves `hamsi fit --model`, `hamsi.load` and experiment files.

A class is imported only when it is asked for, since some bring libraries that are slow to load.
"""

from pkgutil import resolve_name
from typing import Any

from hamsi._checks import check_choice

# Each model's name on the command line, and its class.
MODELS = {
    "factorization": "hamsi.recommenders.factorization.estimator:MatrixFactorization",
    "popular": "hamsi.recommenders.popular:MostPopular",
    "svm": "hamsi.tabular.linear.svm:LinearSVM",
    "softmax": "hamsi.tabular.linear.softmax:SoftmaxRegression",
    "mlp": "hamsi.tabular.network.classifier:MLPClassifier",
    "mlp-regressor": "hamsi.tabular.network.regressor:MLPRegressor",
}
# These wrap one of the models, so the command line has no name for them.
_WRAPPERS = ["hamsi.tabular.table.estimator:TableClassifier"]

_PATHS = {path.partition(":")[2]: path for path in [*MODELS.values(), *_WRAPPERS]}


def estimator_class(name: str) -> Any:
    """Return the class that has this name in Python, or on the command line."""
    if name not in MODELS:
        check_choice("the estimator", name, _PATHS)
    return resolve_name(MODELS.get(name) or _PATHS[name])


def model_name(model: object) -> str:
    """Return the name that a model has on the command line."""
    return next(name for name, path in MODELS.items() if path == _PATHS[type(model).__name__])
