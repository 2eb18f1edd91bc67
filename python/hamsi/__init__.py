"""Fast matrix factorization with incremental quasi-Newton and stochastic solvers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hamsi import datasets as datasets
    from hamsi import experiments as experiments
    from hamsi import solvers as solvers
    from hamsi.cluster.base import ClusterError as ClusterError
    from hamsi.data.ratings import Ratings as Ratings
    from hamsi.data.reading import read_ratings as read_ratings
    from hamsi.experiments.experiment import Experiment as Experiment
    from hamsi.models.factorization.estimator import MatrixFactorization as MatrixFactorization
    from hamsi.models.factorization.results import Recommendations as Recommendations
    from hamsi.models.factorization.results import SimilarItems as SimilarItems
    from hamsi.models.linear.softmax import SoftmaxRegression as SoftmaxRegression
    from hamsi.models.linear.svm import LinearSVM as LinearSVM
    from hamsi.models.loading import load as load
    from hamsi.models.network.classifier import MLPClassifier as MLPClassifier
    from hamsi.models.network.regressor import MLPRegressor as MLPRegressor
    from hamsi.models.table.estimator import TableClassifier as TableClassifier
    from hamsi.optimize.interface import minimize as minimize
    from hamsi.storage.checkpoints import Checkpoint as Checkpoint
    from hamsi.storage.files import ModelFileError as ModelFileError
    from hamsi.training.early_stopping import EarlyStopping as EarlyStopping
    from hamsi.training.loop import DivergenceError as DivergenceError
    from hamsi.training.report import Report as Report
    from hamsi.training.report import StopReason as StopReason

__version__ = "0.1.0"

# Names load on first use, so that `import hamsi` does not wait for scikit-learn.
_SUBPACKAGES = ("datasets", "experiments", "solvers")
_HOMES = {
    "Checkpoint": "storage.checkpoints",
    "ClusterError": "cluster.base",
    "DivergenceError": "training.loop",
    "EarlyStopping": "training.early_stopping",
    "Experiment": "experiments.experiment",
    "LinearSVM": "models.linear.svm",
    "MLPClassifier": "models.network.classifier",
    "MLPRegressor": "models.network.regressor",
    "MatrixFactorization": "models.factorization.estimator",
    "ModelFileError": "storage.files",
    "Ratings": "data.ratings",
    "Recommendations": "models.factorization.results",
    "Report": "training.report",
    "SimilarItems": "models.factorization.results",
    "SoftmaxRegression": "models.linear.softmax",
    "StopReason": "training.report",
    "TableClassifier": "models.table.estimator",
    "load": "models.loading",
    "minimize": "optimize.interface",
    "read_ratings": "data.reading",
}
__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"hamsi.{name}")
    if name in _HOMES:
        return getattr(import_module(f"hamsi.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hamsi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
