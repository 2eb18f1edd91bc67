"""Takes columns out of pandas, polars and Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi.data.columns import PAIR_ROLES, ColumnChoice, Role, find_columns


def is_frame(data: object) -> bool:
    """Whether `data` is a table with named columns."""
    return hasattr(data, "columns")


def frame_columns(
    frame: Any, required: Sequence[Role], chosen: Mapping[Role, ColumnChoice]
) -> dict[Role, Any]:
    """The frame's columns, by role. They are arrays, but ids stay series for `factorized_texts`."""
    import narwhals

    table = narwhals.from_native(frame, eager_only=True)
    positions = find_columns([str(name) for name in table.columns], required, chosen)
    columns = {role: table.get_column(table.columns[i]) for role, i in positions.items()}
    return {role: it if role in PAIR_ROLES else it.to_numpy() for role, it in columns.items()}


def factorized_texts(column: Any, team: core.Team) -> tuple[list[str], NDArray[Any]] | None:
    """A series' distinct texts and each row's place among them, or None if it is anything else."""
    if not hasattr(column, "to_numpy"):
        return None
    import narwhals

    series = narwhals.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, narwhals.Series) or not _holds_only_text(series):
        return None
    if series.implementation.is_polars():
        categories = series.cast(narwhals.Categorical).to_native()
        numbers = categories.to_physical()
        first_rows = numbers.arg_unique()
        index = core.IdIndex(numbers.gather(first_rows).to_numpy().astype(np.int64))
        places = index.find(numbers.to_numpy().view(np.int32), team)
        return categories.gather(first_rows).to_list(), places
    if series.implementation.is_pyarrow():
        encoded = series.to_native().cast("large_string").combine_chunks().dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    places, distinct = series.to_native().factorize()
    texts = distinct.tolist()
    all_text = set(map(type, texts)) == {str}  # Categories may be anything.
    return (texts, places) if all_text else None


def _holds_only_text(series: Any) -> bool:
    """A pandas column of objects only seems to, by its first rows."""
    import narwhals

    textual = series.dtype in (narwhals.String, narwhals.Categorical, narwhals.Enum)
    of_objects = series.implementation.is_pandas_like() and series.to_native().dtype == object
    return textual and not of_objects and len(series) > 0 and series.null_count() == 0


def id_column_names(data: Any) -> list[str]:
    """The names of the columns that are read as users and items, or none if this is no frame."""
    if not is_frame(data):
        return []
    import narwhals

    names = [str(name) for name in narwhals.from_native(data, eager_only=True).columns]
    positions = find_columns(names, PAIR_ROLES, {})
    return [names[positions[role]] for role in PAIR_ROLES]
