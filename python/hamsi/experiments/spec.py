"""Builds an experiment from a TOML file."""

import pkgutil
import sys
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

import hamsi
from hamsi._checks import check_choice
from hamsi._types import PathLike
from hamsi.experiments.contenders import Contender
from hamsi.experiments.data import DataSet
from hamsi.experiments.data.ratings import from_spec as ratings_from_spec
from hamsi.experiments.data.table import from_spec as table_from_spec
from hamsi.experiments.experiment import Experiment
from hamsi.experiments.records import Target

_DATA_KINDS: dict[str, Callable[[Mapping[str, Any], Path], DataSet]] = {
    "ratings": ratings_from_spec,
    "table": table_from_spec,
}


class _ContenderSpec(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    method: str = "MatrixFactorization"
    settings: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    restarts: list[int] = []


class _Spec(msgspec.Struct, forbid_unknown_fields=True):
    """A key that is None is left to `Experiment`'s default."""

    data: list[dict[str, Any]]
    contenders: list[_ContenderSpec]
    seeds: list[int] | None = None
    repeats: int | None = None
    seconds: float | None = None
    epochs: int | None = None
    target: Target | dict[str, Target] | None = None
    threads: int | None = None
    candidates: int | None = None
    spacing: float | bool | None = None
    warm_up: int | None = None


def read_spec(path: PathLike, **overrides: Any) -> Experiment:
    """The experiment that a TOML file describes. `overrides` replace its top-level keys.

    The file's paths start at its folder. A method written "module:name" is imported, from that
    folder or from the installed packages, so a file is to be trusted as a script would be.
    """
    folder = Path(path).parent
    with _blaming(str(path)):
        spec = msgspec.convert(tomllib.loads(Path(path).read_text("utf-8-sig")), _Spec)
        contenders: dict[str, Contender] = {}
        for each in spec.contenders:
            with _blaming(f"contender {each.name!r}"):
                if each.name in contenders:
                    raise ValueError("the name is given twice")
                contenders[each.name] = _contender(each, folder)
        data = [_data_set(number, table, folder) for number, table in enumerate(spec.data, 1)]
        given = {k: v for k, v in msgspec.structs.asdict(spec).items() if v is not None}
        if spec.spacing is False:  # TOML has no None.
            given["spacing"] = None
        given.update(overrides, data=data, contenders=contenders)
        return Experiment(**given)


def _data_set(number: int, table: Mapping[str, Any], folder: Path) -> DataSet:
    with _blaming(f"data set {number}"):
        rest = dict(table)
        kind = rest.pop("kind", "ratings")
        check_choice("kind", kind, _DATA_KINDS)
        return _DATA_KINDS[kind](rest, folder)


def _contender(spec: _ContenderSpec, folder: Path) -> Contender:
    method, settings = _find(spec.method, folder), dict(spec.settings)
    if ":" not in spec.method or isinstance(method, type):
        # Ours are classes, or presets such as "MatrixFactorization.published".
        if ":" in str(settings.get("solver")):
            settings["solver"] = _find(settings["solver"], folder)()
        arguments = {key: settings.pop(key) for key in list(settings) if "__" not in key}
        method = method(**arguments)
    return Contender(method, settings=settings, grid=spec.grid, restarts=spec.restarts)


def _find(name: str, folder: Path) -> Any:
    if ":" not in name:
        name = f"{hamsi.__name__}:{name}"
    elif str(folder.resolve()) not in sys.path:
        # It stays, since the module's own imports and child processes need it too.
        sys.path.append(str(folder.resolve()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot find {name}: {error}") from None


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise ValueError(f"{place}: {error}") from error
