"""Loads any saved estimator."""

from typing import Any

from hamsi._native.threads import make_team
from hamsi._types import PathLike
from hamsi.io import model_files
from hamsi.io.contents import Contents
from hamsi.io.model_files import ModelFileError
from hamsi.registry import estimator_class


def load(path: PathLike) -> Any:
    """Return the model that `save` wrote to `path`. Loading never runs code from the file.

    Raises:
        ModelFileError: If the file is cut short, damaged, foreign, or from a newer release.
    """
    contents = model_files.read(path)
    try:
        return _build(contents)
    except RecursionError:
        raise ModelFileError(f"{path} is not a hamsi model: it is nested too deep") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path} is not a consistent hamsi model: {problem!s:.500}") from None


def _build(contents: Contents) -> object:
    model = estimator_class(contents.facts["estimator"])._from_contents(contents, _build)
    # Predicting needs this one setting. The others are checked by the next fit.
    make_team(getattr(model, "n_jobs", None))
    return model
