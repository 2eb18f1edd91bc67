"""Reads a classifier's features, with or without their labels, from a file."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._types import PathLike
from hamsi.data.arrays import RowError, refuse_rows
from hamsi.data.labelled import Labelled, Schema
from hamsi.data.named_columns import NamedColumns
from hamsi.data.reading.cells import DecimalMark
from hamsi.data.reading.database import Connection
from hamsi.data.reading.feature_columns import Heading, is_label_name
from hamsi.data.reading.fields import Field, Table
from hamsi.data.reading.labels import as_labels
from hamsi.data.reading.libsvm import LibsvmFile, is_libsvm
from hamsi.data.reading.opening import Workspace, open_table
from hamsi.data.reading.parquet import ParquetTable
from hamsi.data.reading.text import as_utf8
from hamsi.data.reading.text_format import TextFormat
from hamsi.data.reading.text_table import TextTable
from hamsi.errors import Message, Setting, SettingError

_TABLE_FILE = r".+\.(csv|tsv|parquet|libsvm|svm)(\.(gz|bz2|xz))?"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the caller says about a file. Whatever is None is found from the file.

    Attributes:
        target: The labels' column, by name or by position from 0.
        ignore: Columns that are not features.
        prepare: Whether a training file may hold blanks and text, and so gives `NamedColumns`.
            With None, only a file that does hold some gives those.
        categorical: Columns that hold categories although they look like numbers.
        regression: The labels are numbers to predict, and not classes.
        zero_based: A LIBSVM file's indices start at 0, even if it does not use that one.
        header, delimiter, decimal, encoding: As for `read_ratings`.
    """

    target: str | int | None = None
    ignore: Sequence[str | int] = ()
    prepare: bool | None = False
    categorical: Sequence[str | int] = ()
    regression: bool = False
    zero_based: bool = False
    header: bool | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    encoding: str = "utf-8"


def read_labelled(
    path: PathLike, layout: Layout | None = None, schema: Schema | None = None
) -> Labelled:
    """Read float32 features and labels from delimited text, Parquet or LIBSVM, packed or not.

    Args:
        path: The file.
        layout: Needed only where the reader cannot tell.
        schema: The columns and labels of a model or of its training file, which these must match.

    Raises:
        ValueError: The file is ambiguous or has a bad row. The message names the line.
    """
    layout, classes = layout or Layout(), None if schema is None else schema.classes

    def labelled(features: Any, column: Any, names: tuple[str, ...] | None) -> Labelled:
        if not layout.regression:
            return Labelled(features, as_labels(column, classes), names)
        targets = np.asarray(column, np.float64)
        refuse_rows(~np.isfinite(targets), targets, "the target {} is not finite")
        return Labelled(features, targets, names, regression=True)

    with _open(path, layout, schema) as table:
        if isinstance(table, LibsvmFile):
            features, names = table.features(schema, layout.zero_based)
            if not layout.regression:
                refuse_rows(
                    table.labels % 1 != 0, table.labels, "the label {} is not a whole number"
                )
            return labelled(features, table.labels, names)
        heading = _heading(table, layout)
        label = heading.label()
        if schema is None:
            positions, names = heading.features(label)
        else:
            positions, names = heading.matching(schema, label), schema.names
        if label in positions:
            found = heading.names[label]
            raise SettingError(
                f"{found!r} is a feature; choose the labels with ", Setting("target", "")
            )
        label_field = (
            Field(label, "number", "target") if layout.regression else Field(label, "id", "label")
        )
        if not _wants_named_columns(layout, schema):
            fields = _feature_fields(heading, positions)
            try:
                *columns, labels = table.read([*fields, label_field])
                return labelled(_side_by_side(columns, fields), labels, names)
            except RowError:
                if schema is not None or layout.prepare is False:
                    raise
        names = names or tuple(heading.named(positions))
        chosen = heading.named(layout.categorical) if schema is None else schema.categorical or ()
        *columns, labels = table.read([*_mixed_fields(names, positions, chosen), label_field])
        features = _named(names, columns).typed(chosen, infer=schema is None)
        return labelled(features, labels, names)


def read_features(path: PathLike, schema: Schema, layout: Layout | None = None) -> Any:
    """Read a model's features, in its order, and neither the labels nor any other column."""
    layout = layout or Layout()
    with _open(path, layout, schema) as table:
        if isinstance(table, LibsvmFile):
            return table.features(schema, layout.zero_based)[0]
        heading = _heading(table, layout)
        positions = heading.matching(schema, None)
        if schema.names and schema.categorical is not None:
            columns = table.read(_mixed_fields(schema.names, positions, schema.categorical))
            return _named(schema.names, columns).typed(schema.categorical, infer=False)
        fields = _feature_fields(heading, positions)
        return _side_by_side(table.read(fields), fields)


def _open(
    path: PathLike, layout: Layout, schema: Schema | None
) -> AbstractContextManager[Table | LibsvmFile]:
    def table_in(space: Workspace) -> Table | LibsvmFile:
        if space.source.format == "npz":
            raise ValueError("features must be in delimited text, Parquet or LIBSVM's format")
        if space.source.format == "parquet":
            return ParquetTable(space.database, space.source, TextFormat(decimal=layout.decimal))
        text = as_utf8(space.source.path, layout.encoding, space.scratch)
        if not is_libsvm(text):
            return _text_table(space.database, text, space.scratch, layout, schema)
        if layout.target is not None or layout.ignore:
            choices = Setting("target", ""), " or ", Setting("ignore", "")
            raise SettingError("a LIBSVM file has no columns for ", *choices, " to name")
        if _wants_named_columns(layout, schema):
            raise ValueError("a LIBSVM file has no named columns to prepare")
        return LibsvmFile(text)

    return open_table(path, _TABLE_FILE, table_in, lambda problem: _advice(problem, layout, schema))


def _wants_named_columns(layout: Layout, schema: Schema | None) -> bool:
    return (
        bool(layout.prepare or layout.categorical)
        if schema is None
        else schema.categorical is not None
    )


def _advice(problem: str, layout: Layout, schema: Schema | None) -> Message:
    may_prepare = layout.prepare is not False
    if schema is None and problem.endswith("is not a number"):
        categories = (
            "; if it holds categories, name it in ",
            Setting("categorical", ""),
        ) * may_prepare
        return Message(
            "; if this column is no feature, leave it out with ", Setting("ignore", ""), *categories
        )
    if schema is not None and may_prepare and problem.endswith("cell is missing"):
        return Message(
            "; a model takes blanks if it is first fitted with ", Setting("prepare", "True")
        )
    return Message()


def _text_table(
    database: Connection, path: Path, scratch: Path, layout: Layout, schema: Schema | None
) -> TextTable:
    choices = layout.target, *layout.ignore, *layout.categorical
    chosen = {it.casefold() for it in choices if isinstance(it, str)}
    features = set(schema.names or ()) if schema else set()

    def is_name(cell: str) -> bool:
        return cell in features or cell.casefold() in chosen or is_label_name(cell)

    def opened(given: TextFormat) -> TextTable:
        return TextTable(database, path, scratch, given, min_columns=2, is_name=is_name)

    table = opened(given := TextFormat(layout.header, layout.delimiter, layout.decimal))
    if layout.header is not None or table.head.header is not None:
        return table
    # Pixels and wavelengths are named by numbers, which makes a header look like data.
    first, *others = (row.cells for row in table.head.body)
    words = {cell for cell in first if cell not in features and len(cell) > 1 and is_name(cell)}
    if words.difference(*others) or (features and features <= set(first)):
        return opened(replace(given, header=True))
    return table


def _heading(table: Table, layout: Layout) -> Heading:
    unnamed = isinstance(table, TextTable) and table.head.header is None
    return Heading(
        [""] * len(table.names) if unnamed else table.names, layout.target, layout.ignore
    )


def _feature_fields(heading: Heading, positions: Sequence[int]) -> list[Field]:
    names = heading.names
    return [Field(position, "number", f"{names[position]!r} cell") for position in positions]


def _mixed_fields(
    names: Sequence[str], positions: Sequence[int], categorical: Sequence[str]
) -> list[Field]:
    return [
        Field(position, "text" if name in categorical else "mixed", f"{name!r} cell")
        for name, position in zip(names, positions, strict=True)
    ]


def _named(names: Sequence[str], columns: Sequence[Any]) -> NamedColumns:
    return NamedColumns(dict(zip(names, columns, strict=True)))


def _side_by_side(columns: Sequence[Any], fields: Sequence[Field]) -> NDArray[np.float32]:
    if len(columns[0]) == 0:
        raise ValueError("it has no rows")
    with np.errstate(over="ignore"):
        features = np.stack(columns, axis=1, dtype=np.float32)
    if not (finite := np.isfinite(features)).all():
        row, column = divmod(int(finite.argmin()), len(fields))
        raise RowError(f"the {fields[column].name} is not a finite 32-bit number", row)
    return features
