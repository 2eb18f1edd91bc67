"""Takes columns out of pandas, polars and Arrow tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from hamsi._native import core
from hamsi._types import Array, Data, Frame
from hamsi.data.columns import PAIR_ROLES, ColumnChoice, Role, find_columns


def is_frame(data: object) -> bool:
    """Tell whether `data` is a table with named columns."""
    return hasattr(data, "columns")


def frame_columns(
    frame: Frame, required: Sequence[Role], chosen: Mapping[Role, ColumnChoice]
) -> dict[Role, Data]:
    """Return the frame's columns by role, as arrays. Ids stay series, for `factorized_texts`."""
    import narwhals

    table = narwhals.from_native(frame, eager_only=True)
    positions = find_columns([str(name) for name in table.columns], required, chosen)
    columns = {role: table.get_column(table.columns[i]) for role, i in positions.items()}
    return {role: it if role in PAIR_ROLES else it.to_numpy() for role, it in columns.items()}


def factorized_texts(column: Data, team: core.Team) -> tuple[list[str], Array] | None:
    """Return a series' distinct texts and each row's place among them, or None for other data."""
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


def _holds_only_text(series: Data) -> bool:
    """Tell whether every value is text. The type of pandas' objects is only a guess at that."""
    import narwhals

    textual = series.dtype in (narwhals.String, narwhals.Categorical, narwhals.Enum)
    of_objects = series.implementation.is_pandas_like() and series.to_native().dtype == object
    return textual and not of_objects and len(series) > 0 and series.null_count() == 0


def id_column_names(data: Data) -> list[str]:
    """Return the names of a frame's columns of users and items, or none for other data."""
    if not is_frame(data):
        return []
    import narwhals

    names = [str(name) for name in narwhals.from_native(data, eager_only=True).columns]
    positions = find_columns(names, PAIR_ROLES, {})
    return [names[positions[role]] for role in PAIR_ROLES]
