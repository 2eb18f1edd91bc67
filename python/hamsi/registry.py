"""Loads any saved estimator."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from hamsi._checks import check_choice
from hamsi._native.threads import make_team
from hamsi._types import PathLike
from hamsi.io import model_files
from hamsi.io.contents import Contents, expect

# Only the one that a file holds is imported, since the others take time to load.
_MODULES = {
    "LinearSVM": "hamsi.tabular.linear.svm",
    "MLPClassifier": "hamsi.tabular.network.classifier",
    "MLPRegressor": "hamsi.tabular.network.regressor",
    "MatrixFactorization": "hamsi.recommenders.factorization.estimator",
    "SoftmaxRegression": "hamsi.tabular.linear.softmax",
    "TableClassifier": "hamsi.tabular.table.estimator",
}


def estimator_class(name: str) -> type:
    """Return the estimator class of this name. An unknown name is an error that lists them all."""
    check_choice("the estimator", name, _MODULES)
    found: type = getattr(import_module(_MODULES[name]), name)
    return found


def load(path: PathLike) -> Any:
    """The model that `save` wrote to `path`. Loading never runs code from the file.

    Raises:
        ModelFileError: If the file is cut short, damaged, foreign, or from a newer release.
    """
    return _load(path, _MODULES)


def load_plain(path: PathLike) -> Any:
    """Like `load`, but a factorization comes without scikit-learn, which is slow to import."""
    return _load(path, _MODULES | {"MatrixFactorization": "hamsi.recommenders.factorization.plain"})


def _load(path: PathLike, modules: Mapping[str, str]) -> Any:
    try:
        return restore(model_files.read(path), modules)
    except model_files.ModelFileError:
        raise
    except RecursionError:
        raise model_files.ModelFileError(
            f"{path} is not a hamsi model: it is nested too deep"
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise model_files.ModelFileError(
            f"{path} is not a consistent hamsi model: {problem}"
        ) from None


def restore(contents: Contents, modules: Mapping[str, str] = _MODULES) -> Any:
    """The estimator that a file's contents describe."""
    name = contents.facts["estimator"]
    expect(name in modules, f"it holds the unknown estimator {name!r:.80}")
    model = getattr(import_module(modules[name]), name)._from_contents(contents)
    # Predicting needs this one setting. The others are checked by the next fit.
    make_team(getattr(model, "n_jobs", None))
    return model
