"""The options that say how a file of data is laid out, for every command that reads one."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from hamsi.cli.flags import Repeated, Switch

if TYPE_CHECKING:
    from hamsi.data.ids import IdColumn
    from hamsi.data.ratings import Ratings
    from hamsi.data.reading.id_types import IdReadings
    from hamsi.data.reading.labelled import Layout

GROUP = Group.create_ordered("Reading files", help="Needed only if the reader cannot tell.")

DecimalOption = Annotated[Literal[".", ","] | None, Parameter(show_choices=False)]

# These options also apply to a table of features.
TEXT_OPTIONS = ("header", "delimiter", "encoding", "decimal")


@Parameter(name="*", group=GROUP)
@dataclass(frozen=True, kw_only=True)
class PairsLayout:
    """Where a file has its users and items.

    Args:
        user_column: The users' column, by name or by position from 0.
        item_column: The items' column.
        header: Whether the table starts with a row of names.
        delimiter: What separates cells, such as ";" or "tab". " " is any run of blanks.
        encoding: The encoding of text that has no byte-order mark.
    """

    user_column: str | None = None
    item_column: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"

    def read_pairs(self, path: Path, ids: "IdReadings") -> "tuple[IdColumn, IdColumn]":
        """Read the users and the items, with ids of the given types."""
        from hamsi.data.reading import read_pairs

        return read_pairs(path, ids=ids, **self._options())

    def _options(self) -> dict[str, Any]:
        return {
            "user": _column(self.user_column),
            "item": _column(self.item_column),
            "header": self.header,
            "delimiter": _delimiter(self.delimiter),
            "encoding": self.encoding,
        }


@Parameter(name="*", group=GROUP)
@dataclass(frozen=True, kw_only=True)
class RatingsLayout(PairsLayout):
    """Where a file has its ratings, and how they are written.

    Args:
        rating_column: The ratings' column.
        weight_column: A column of weights. Without it, every rating counts the same.
        timestamp_column: The timestamps' column. They are read only if an option needs them.
        no_timestamp: Leave timestamps out, so that the latest rating is the one in the last row.
        ids: "auto" keeps ids as text unless all are plain integers. A saved model's types win.
        duplicates: Whether a repeated user and item counts twice, or only its latest rating does.
        decimal: The decimal mark.
        date_format: The timestamps' strptime format, such as %d/%m/%Y.
    """

    rating_column: str | None = None
    weight_column: str | None = None
    timestamp_column: str | None = None
    no_timestamp: Switch = False
    ids: Literal["auto", "text", "integer"] = "auto"
    duplicates: Literal["keep", "last"] = "keep"
    decimal: DecimalOption = None
    date_format: str | None = None

    def read_ratings(
        self, path: Path, ids: "IdReadings | None" = None, *, timed: bool = False
    ) -> "Ratings":
        """Read the ratings. `ids` replaces the option, and `timed` asks for their timestamps."""
        from hamsi.data.reading import read_ratings

        timed = (timed or self.duplicates == "last") and not self.no_timestamp
        return read_ratings(
            path,
            value=_column(self.rating_column),
            weight=_column(self.weight_column),
            timestamp=_column(self.timestamp_column) if timed else False,
            ids=ids or self.ids,
            duplicates=self.duplicates,
            decimal=self.decimal,
            date_format=self.date_format,
            **self._options(),
        )


@Parameter(name="*", group=Group.create_ordered("Tables of features"))
@dataclass(frozen=True, kw_only=True)
class TableColumns:
    """Where a classifier's file has its labels and its features.

    Args:
        target: The labels' column, by name or by position from 0. The default is one called label,
            class, target, outcome or y, or with no header the last.
        ignore: A column that is not a feature. Repeat the option for more.
        zero_based: A LIBSVM file's indices start at 0, even if it does not use that one.
    """

    target: str | None = None
    ignore: Repeated = ()
    zero_based: Switch = False

    def layout(self, text: PairsLayout, decimal: DecimalOption) -> "Layout":
        """Return these options and those on how text is written, as the reader takes them."""
        from hamsi.data.reading.labelled import Layout

        return Layout(
            target=_column(self.target),
            ignore=[name_or_position(each) for each in self.ignore],
            prepare=None,
            zero_based=self.zero_based,
            header=text.header,
            delimiter=_delimiter(text.delimiter),
            decimal=decimal,
            encoding=text.encoding,
        )


def _delimiter(choice: str | None) -> str | None:
    return "\t" if choice in ("tab", r"\t") else choice


def name_or_position(column: str) -> str | int:
    """Return a typed column as a position if it is all digits, and else as a name."""
    return int(column) if column.isdecimal() else column


def _column(choice: str | None) -> str | int | None:
    return None if choice is None else name_or_position(choice)
