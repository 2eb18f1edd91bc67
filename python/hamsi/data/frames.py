"""Takes columns out of pandas, polars and Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from hamsi.data.columns import PAIR_ROLES, ColumnChoice, Role, find_columns


def is_frame(data: object) -> bool:
    """Whether `data` is a table with named columns."""
    return hasattr(data, "columns")


def frame_columns(
    frame: Any, required: Sequence[Role], chosen: Mapping[Role, ColumnChoice]
) -> dict[Role, NDArray[Any]]:
    """The frame's columns, by role."""
    import narwhals

    table = narwhals.from_native(frame, eager_only=True)
    positions = find_columns([str(name) for name in table.columns], required, chosen)
    return {role: table.get_column(table.columns[i]).to_numpy() for role, i in positions.items()}


def id_column_names(data: Any) -> list[str]:
    """The names of the columns that are read as users and items, or none if this is no frame."""
    if not is_frame(data):
        return []
    import narwhals

    names = [str(name) for name in narwhals.from_native(data, eager_only=True).columns]
    positions = find_columns(names, PAIR_ROLES, {})
    return [names[positions[role]] for role in PAIR_ROLES]
