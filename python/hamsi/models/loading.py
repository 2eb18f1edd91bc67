"""Loads any saved estimator."""

from typing import Any

import hamsi
from hamsi._files import PathLike
from hamsi._native.threads import make_team
from hamsi.storage import files
from hamsi.storage.contents import Contents, expect

_ESTIMATORS = (
    "LinearSVM",
    "MLPClassifier",
    "MLPRegressor",
    "MatrixFactorization",
    "SoftmaxRegression",
    "TableClassifier",
)


def load(path: PathLike) -> Any:
    """The model that `save` wrote to `path`. Loading never runs code from the file.

    Raises:
        ModelFileError: If the file is cut short, damaged, foreign, or from a newer release.
    """
    try:
        return restore(files.read(path))
    except files.ModelFileError:
        raise
    except RecursionError:
        raise files.ModelFileError(f"{path} is not a hamsi model: it is nested too deep") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise files.ModelFileError(f"{path} is not a consistent hamsi model: {problem}") from None


def restore(contents: Contents) -> Any:
    """The estimator that a file's contents describe."""
    name = contents.facts["estimator"]
    expect(name in _ESTIMATORS, f"it holds the unknown estimator {name!r:.80}")
    model = getattr(hamsi, name)._from_contents(contents)
    # Predicting needs this one setting. The others are checked by the next fit.
    make_team(getattr(model, "n_jobs", None))
    return model
