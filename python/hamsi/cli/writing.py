"""Writes columns as a table for people, or in a format for programs."""

import shutil
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from hamsi.cli.flags import Switch
from hamsi.io.atomic import replacing
from hamsi.io.outputs import check_outputs
from hamsi.io.tables import columns_as_text

if TYPE_CHECKING:
    from hamsi._types import Array
    from hamsi.data.reading.database import Connection

Columns = Mapping[str, "Array"]
Format = Literal["table", "csv", "tsv", "json", "parquet"]

MOST_TABLE_ROWS = 200
_COPY_OPTIONS: dict[Format, str] = {
    "csv": "FORMAT csv, HEADER",
    "tsv": "FORMAT csv, HEADER, DELIMITER '\t'",
    "json": "FORMAT json, ARRAY",
    "parquet": "FORMAT parquet",
}
# A spreadsheet runs a cell that starts so as a formula, unless it is just a signed number.
_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_NUMBER = r"^[+-][0-9.]+$"


@Parameter(name="*", group=Group.create_ordered("Output"))
@dataclass(frozen=True, kw_only=True)
class Destination:
    """Where a command's rows go, and in which format.

    Args:
        output: A file to write, in place of standard output.
        format: The default is the output's suffix, or a table on a terminal, or else CSV.
        exact_text: Put no apostrophe before CSV and TSV text that a spreadsheet would run as a
            formula.
    """

    output: Annotated[Path | None, Parameter(alias="-o")] = None
    format: Format | None = None
    exact_text: Switch = False

    def check(self, *inputs: Path | None) -> None:
        """Refuse, before any work, an output that cannot be written or is one of the inputs."""
        check_outputs([self.output], inputs)
        if self.format == "parquet" and self.output is None:
            raise ValueError("Parquet is not text, so it needs --output")

    def write(self, columns: Columns) -> None:
        """Write the rows. A file is replaced only once all of them are written."""
        chosen = self.format or self._usual_format()
        if self.output is not None:
            with replacing(self.output) as scratch:
                self._write_file(columns, chosen, scratch)
        elif chosen == "table":
            sys.stdout.write(_as_table(columns))
        else:
            with TemporaryDirectory(prefix="hamsi-") as folder:
                self._write_file(columns, chosen, scratch := Path(folder, "rows"))
                with scratch.open("rb") as rows:
                    shutil.copyfileobj(rows, sys.stdout.buffer)
            sys.stdout.flush()

    def _usual_format(self) -> Format:
        if self.output is None:
            return "table" if sys.stdout.isatty() else "csv"
        name = self.output.name.lower().removesuffix(".gz")
        return next((each for each in _COPY_OPTIONS if name.endswith(f".{each}")), "csv")

    def _write_file(self, columns: Columns, chosen: Format, path: Path) -> None:
        if chosen == "table":
            path.write_text(_as_table(columns), "utf-8")
        else:
            self._copy_from_database(columns, chosen, path)

    def _copy_from_database(self, columns: Columns, chosen: Format, path: Path) -> None:
        import duckdb

        from hamsi._native.threads import default_jobs
        from hamsi.data.reading.database import connect, first_sentence, literal

        with (
            TemporaryDirectory(prefix="hamsi-") as folder,
            connect(Path(folder), default_jobs()) as database,
        ):
            database.register("rows", {name: _plain(column) for name, column in columns.items()})
            cells = ", ".join(
                f'{self._cell(database, name, column, chosen)} AS "{name}"'
                for name, column in columns.items()
            )
            target = f"{literal(str(path))} ({_COPY_OPTIONS[chosen]})"
            try:
                database.execute(f"COPY (SELECT {cells} FROM rows) TO {target}")
            except duckdb.Error as error:
                raise OSError(f"cannot write the rows: {first_sentence(error)}") from None

    def _cell(self, database: "Connection", name: str, column: "Array", chosen: Format) -> str:
        """Return the SQL for one column's cells."""
        cell = f'"{name}"'
        if column.dtype.kind == "f" and chosen == "json":
            # JSON is written from doubles, which would spell the float32 3.6 as 3.5999999046325684.
            return f"{cell}::VARCHAR::DOUBLE"
        if column.dtype.kind not in "OU":
            return cell
        cell += "::VARCHAR"
        if chosen not in ("csv", "tsv") or self.exact_text:
            return cell
        risky = f"regexp_matches({cell}, '{_FORMULA}') AND NOT regexp_matches({cell}, '{_NUMBER}')"
        if example := database.sql(f"SELECT {cell} FROM rows WHERE {risky} LIMIT 1").fetchall():
            warnings.warn(
                f"a spreadsheet would run the {name} {example[0][0]!r} as a formula, so such text "
                "has an apostrophe before it; --exact-text and JSON keep it as it is",
                stacklevel=1,
            )
            return f"CASE WHEN {risky} THEN '''' || {cell} ELSE {cell} END"
        return cell


def _plain(column: "Array") -> "Array":
    """Turn integers beyond 64 bits into text, since DuckDB would round them."""
    is_huge = column.dtype == object and len(column) and not isinstance(column[0], str)
    return column.astype(str).astype(object) if is_huge else column


def _as_table(columns: Columns) -> str:
    return columns_as_text(columns, MOST_TABLE_ROWS, "; --format csv writes every one") + "\n"
