# The public names. Type checkers read this list, and `lazy_loader` imports from it.

from . import datasets as datasets
from . import experiments as experiments
from . import solvers as solvers
from .data.ratings import Ratings as Ratings
from .data.reading import read_ratings as read_ratings
from .distributed.group import ClusterError as ClusterError
from .experiments.experiment import Experiment as Experiment
from .io.model_files import ModelFileError as ModelFileError
from .loading import load as load
from .optimize.interface import minimize as minimize
from .recommenders.factorization.estimator import MatrixFactorization as MatrixFactorization
from .recommenders.popular import MostPopular as MostPopular
from .recommenders.results import Recommendations as Recommendations
from .recommenders.results import SimilarItems as SimilarItems
from .tabular.linear.softmax import SoftmaxRegression as SoftmaxRegression
from .tabular.linear.svm import LinearSVM as LinearSVM
from .tabular.network.classifier import MLPClassifier as MLPClassifier
from .tabular.network.regressor import MLPRegressor as MLPRegressor
from .tabular.table.estimator import TableClassifier as TableClassifier
from .training.checkpoints import Checkpoint as Checkpoint
from .training.early_stopping import EarlyStopping as EarlyStopping
from .training.hold_out import Role as Role
from .training.loop import DivergenceError as DivergenceError
from .training.report import Report as Report
from .training.report import StopReason as StopReason

__version__: str
