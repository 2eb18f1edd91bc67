# The public names. Type checkers read this list, and `lazy_loader` imports from it.

from . import datasets as datasets
from . import experiments as experiments
from . import solvers as solvers
from .cluster.base import ClusterError as ClusterError
from .data.ratings import Ratings as Ratings
from .data.reading import read_ratings as read_ratings
from .experiments.experiment import Experiment as Experiment
from .models.factorization.estimator import MatrixFactorization as MatrixFactorization
from .models.factorization.results import Recommendations as Recommendations
from .models.factorization.results import SimilarItems as SimilarItems
from .models.linear.softmax import SoftmaxRegression as SoftmaxRegression
from .models.linear.svm import LinearSVM as LinearSVM
from .models.loading import load as load
from .models.network.classifier import MLPClassifier as MLPClassifier
from .models.network.regressor import MLPRegressor as MLPRegressor
from .models.table.estimator import TableClassifier as TableClassifier
from .optimize.interface import minimize as minimize
from .storage.checkpoints import Checkpoint as Checkpoint
from .storage.files import ModelFileError as ModelFileError
from .training.early_stopping import EarlyStopping as EarlyStopping
from .training.loop import DivergenceError as DivergenceError
from .training.report import Report as Report
from .training.report import StopReason as StopReason

__version__: str
