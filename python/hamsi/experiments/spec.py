"""Builds an experiment from a TOML file."""

import pkgutil
import sys
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from hamsi._checks import check_choice
from hamsi._types import PathLike
from hamsi.data.synthetic import synthetic_ratings
from hamsi.experiments.contenders import Contender
from hamsi.experiments.data import DataSet
from hamsi.experiments.data.ratings import RatingsData
from hamsi.experiments.data.table import TableData
from hamsi.experiments.experiment import Experiment
from hamsi.registry import estimator_class

Keys = dict[str, Any]  # A TOML table's values are checked as the file is read.
REQUIRED_KEYS = ("data", "contenders", "name")


def read_spec(path: PathLike, **overrides: object) -> Experiment:
    """Return the experiment that a TOML file describes.

    Args:
        path: The file. Its paths start at its folder. Each "module:name" in it is imported, from
            the installed packages or from that folder, so trust the file as you would a script.
        overrides: Values that replace the file's top-level keys, such as `repeats=5`.
    """
    folder = Path(path).parent
    with _naming_errors(str(path)):
        document = tomllib.loads(Path(path).read_text("utf-8-sig"))
        lists = {"data": list[Keys], "contenders": list[Keys], "seeds": list[int]}
        given = _checked(document, Experiment.__init__, **lists, spacing=float | bool)
        if given.get("spacing") is False:  # TOML has no None.
            given["spacing"] = None
        contenders, data = {}, []
        for number, table in enumerate(given["contenders"], 1):
            with _naming_errors(f"contender {table.get('name', number)!r}"):
                keys = _checked(table, Contender.__init__, name=str, method=str)
                if (name := keys.pop("name")) in contenders:
                    raise ValueError("the name is given twice")
                contenders[name] = _contender(keys, folder)
        for number, table in enumerate(given["data"], 1):
            with _naming_errors(f"data set {number}"):
                data.append(_data_set(table, folder))
        given.update(overrides, data=data, contenders=contenders)
        return Experiment(**given)


def _checked(table: Keys, function: Callable[..., object], /, **types: object) -> Keys:
    """Return a TOML table after a check that its keys are a function's arguments, of their types.

    `types` adds keys, changes their types, or takes them away with None.
    """
    hints = get_type_hints(function) | {"return": None} | types
    fields: list[Any] = [
        (key, hint) if key in REQUIRED_KEYS else (key, hint, msgspec.UNSET)
        for key, hint in hints.items()
        if hint is not None
    ]
    struct = msgspec.defstruct("Table", fields, kw_only=True, forbid_unknown_fields=True)
    converted = msgspec.convert(table, struct)
    return {key: getattr(converted, key) for key in table}


def _data_set(table: Keys, folder: Path) -> DataSet:
    kind = str(table.pop("kind", "ratings"))
    if ":" in kind:
        if not isinstance(data := _import(kind, folder)(**table), DataSet):
            raise TypeError(f"{kind} must return a data set, such as RatingsData, not {data!r}")
        return data
    check_choice("kind", kind, ("ratings", "table"))
    cls = TableData if kind == "table" else RatingsData
    sources = {"file": str} | ({} if kind == "table" else {"movielens": str, "generate": Keys})
    given = _checked(table, cls.__init__, **sources, ratings=None, table=None, test=float | str)
    if sum(key in given for key in sources) != 1:
        raise ValueError(f"give exactly one of these keys: {', '.join(sources)}")
    if (test := given.get("test")) is not None:  # It is a file, a fraction, or 0 for none.
        given["test"] = folder / test if isinstance(test, str) else test or None
    if "file" in given:
        return cls(folder / given.pop("file"), **given)
    if "generate" in given:
        shape, given["synthetic"] = _checked(given.pop("generate"), synthetic_ratings), True
        return cls(synthetic_ratings(**shape), **given)
    from hamsi.datasets import movielens

    return cls(movielens(given.pop("movielens")), **given)


def _contender(keys: Keys, folder: Path) -> Contender:
    name, settings = keys.pop("method", "MatrixFactorization"), keys.pop("settings", {})
    if ":" in name:
        method = _import(name, folder)
    else:  # It is one of our classes, or a preset such as "MatrixFactorization.published".
        class_name, _, preset = name.partition(".")
        method = estimator_class(class_name)
        if preset and (method := getattr(method, preset, None)) is None:
            raise ValueError(f"{class_name} has no preset {preset!r}")
    if ":" not in name or isinstance(method, type):
        if ":" in str(settings.get("solver")):
            settings["solver"] = _import(settings["solver"], folder)()
        method = method(**{key: settings.pop(key) for key in list(settings) if "__" not in key})
    return Contender(method, settings=settings, **keys)


def _import(name: str, folder: Path) -> Any:
    if str(folder.resolve()) not in sys.path:
        # The folder stays, since the module's own imports and child processes need it too.
        sys.path.append(str(folder.resolve()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot find {name}: {error}") from None


@contextmanager
def _naming_errors(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise ValueError(f"{place}: {error}") from error
