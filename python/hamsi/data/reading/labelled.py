"""Reads a classifier's features, with or without their labels, from a file."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hamsi._types import Data, PathLike
from hamsi.data.arrays import RowError, refuse_rows
from hamsi.data.column_values import LARGEST_NUMBER, float_type
from hamsi.data.examples import Examples, Schema
from hamsi.data.named_columns import NamedColumns
from hamsi.data.reading.database import Connection
from hamsi.data.reading.feature_columns import Heading, is_label_name
from hamsi.data.reading.labels import as_labels
from hamsi.data.reading.libsvm import LibsvmFile, is_libsvm
from hamsi.data.reading.npz import ArrayTable
from hamsi.data.reading.opening import open_table
from hamsi.data.reading.table import Field, Kind, Table, TextFormat
from hamsi.data.reading.text_table import TextTable
from hamsi.errors import Message, Setting, SettingError

_TABLE_FILE = r".+\.(csv|tsv|parquet|libsvm|svm)(\.(gz|bz2|xz))?"


@dataclass(frozen=True, kw_only=True)
class Layout(TextFormat):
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


def read_labelled(
    path: PathLike, layout: Layout | None = None, schema: Schema | None = None
) -> Examples:
    """Read features and labels from delimited text, Parquet or LIBSVM, packed or not.

    Args:
        path: The file.
        layout: Needed only where the reader cannot tell.
        schema: The columns and labels of a model or of its training file, which these must match.

    Returns:
        The rows. Features are float64 if there is a schema, whose model may need every digit, and
        else float32 unless `float_type` finds that a column would suffer.

    Raises:
        ValueError: The file is ambiguous or has a bad row. The message names the line.
    """
    layout = layout or Layout()
    with _open(path, layout, schema) as table:
        if isinstance(table, LibsvmFile):
            (features, names), labels = table.features(schema, layout.zero_based), table.labels
            if not layout.regression:
                refuse_rows(labels % 1 != 0, labels, "the label {} is not a whole number")
        else:
            heading = _heading(table, layout)
            label = heading.label()
            if schema is None:
                positions, names = heading.features(label)
            else:
                positions, names = heading.matching(schema, label), schema.names
            if label in positions:
                problem = f"{heading.names[label]!r} is a feature; choose the labels with "
                raise SettingError(problem, Setting("target", ""))
            field = (
                Field(label, "double", "target")
                if layout.regression
                else Field(label, "id", "label")
            )
            features, labels = _read(table, heading, positions, layout, schema, field)
            names = tuple(features.columns) if isinstance(features, NamedColumns) else names
        if not layout.regression:
            return Examples(features, as_labels(labels, schema.classes if schema else None), names)
        targets = np.asarray(labels, np.float64)
        refuse_rows(~np.isfinite(targets), targets, "the target {} is not finite")
        return Examples(features, targets, names, regression=True)


def read_features(path: PathLike, schema: Schema, layout: Layout | None = None) -> Data:
    """Read a model's features, in its order, and neither the labels nor any other column."""
    layout = layout or Layout()
    with _open(path, layout, schema) as table:
        if isinstance(table, LibsvmFile):
            return table.features(schema, layout.zero_based)[0]
        heading = _heading(table, layout)
        return _read(table, heading, heading.matching(schema, None), layout, schema)[0]


def _open(path: PathLike, layout: Layout, schema: Schema | None) -> AbstractContextManager[Table]:
    choices = layout.target, *layout.ignore, *layout.categorical
    chosen = {it.casefold() for it in choices if isinstance(it, str)}
    features = set(schema.names or ()) if schema else set()

    def is_name(cell: str) -> bool:
        return cell in features or cell.casefold() in chosen or is_label_name(cell)

    def open_text(database: Connection, text: Path) -> Table:
        if is_libsvm(text):
            if layout.target is not None or layout.ignore:
                settings = Setting("target", ""), " or ", Setting("ignore", "")
                raise SettingError("a LIBSVM file has no columns for ", *settings, " to name")
            if _must_prepare(layout, schema):
                raise ValueError("a LIBSVM file has no named columns to prepare")
            return LibsvmFile(text)
        table = TextTable(database, text, layout, 2, is_name)
        if layout.header is not None or table.has_header:
            return table
        # Pixels and wavelengths are named by numbers, which makes a header look like data.
        first, *others = (row.cells for row in table.sample)
        words = {cell for cell in first if cell not in features and len(cell) > 1 and is_name(cell)}
        if words.difference(*others) or (features and features <= set(first)):
            return TextTable(database, text, replace(layout, header=True), 2, is_name)
        return table

    def advice(problem: str) -> Message | str:
        may_prepare = layout.prepare is not False
        if schema is None and problem.endswith("is not a number"):
            ignore = "; if this column is no feature, leave it out with ", Setting("ignore", "")
            categories = "; if it holds categories, name it in ", Setting("categorical", "")
            return Message(*ignore, *(categories if may_prepare else ()))
        if schema is not None and may_prepare and problem.endswith("cell is missing"):
            prepare = Setting("prepare", "True")
            return Message("; a model takes blanks if it is first fitted with ", prepare)
        return ""

    return open_table(path, _TABLE_FILE, layout, open_text, advice)


def _must_prepare(layout: Layout, schema: Schema | None) -> bool:
    return schema.categorical is not None if schema else bool(layout.prepare or layout.categorical)


def _heading(table: Table, layout: Layout) -> Heading:
    if isinstance(table, ArrayTable):
        raise ValueError("features must be in delimited text, Parquet or LIBSVM's format")
    cells = table.names if table.has_header else [""] * len(table.names)
    return Heading(cells, layout.target, layout.ignore)


def _read(
    table: Table,
    heading: Heading,
    positions: Sequence[int],
    layout: Layout,
    schema: Schema | None,
    *others: Field,
) -> list[Data]:
    """Return the features, as a matrix or as `NamedColumns`, and then the other fields' columns."""
    fields = [Field(i, "double", f"{heading.names[i]!r} cell") for i in positions]
    if not _must_prepare(layout, schema):
        try:
            return _read_matrix(table, fields, others, may_round=schema is None)
        except RowError:
            if schema is not None or layout.prepare is False:
                raise
    names = (schema and schema.names) or heading.named(positions)
    chosen = heading.named(layout.categorical) if schema is None else schema.categorical or ()
    fields = [
        replace(field, kind="text" if name in chosen else "mixed")
        for name, field in zip(names, fields, strict=True)
    ]
    read: list[Data] = table.read([*fields, *others])
    named = NamedColumns(dict(zip(names, read, strict=False)))
    return [named.typed(chosen, infer=schema is None), *read[len(fields) :]]


def _read_matrix(
    table: Table, fields: Sequence[Field], others: Sequence[Field], *, may_round: bool
) -> list[Data]:
    """Return numeric fields as one matrix, and then the other fields' columns."""
    # Text is quicker to parse as float32, and those numbers show whether more digits may matter.
    kinds: list[Kind] = ["float", "double"] if may_round else ["double"]
    for kind in kinds:
        read: list[Data] = table.read([*(replace(it, kind=kind) for it in fields), *others])
        columns = read[: len(fields)]
        if len(columns[0]) == 0:
            raise ValueError("it has no rows")
        low, high = np.array([(column.min(), column.max()) for column in columns], np.float64).T
        dtype = float_type(low, high) if may_round else np.float64
        if dtype is np.float32 and not low[low == high].any():  # Rounding can make one constant.
            break
    for i in np.flatnonzero(~(np.maximum(-low, high) <= LARGEST_NUMBER)).tolist():
        row = int((abs(columns[i]) <= LARGEST_NUMBER).argmin())
        raise RowError(f"the {fields[i].name} is not a finite 32-bit number", row)
    return [np.stack(columns, axis=1, dtype=dtype), *read[len(fields) :]]
