"""Prints a table as plain text, Markdown or LaTeX. Users' text in it never acts as markup."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from hamsi._types import Array

Style = Literal["text", "markdown", "latex"]

# What could begin markup, a link or a new cell. An underscore inside a word cannot.
_MARKUP = r"[\\`*\[\]<>|~&$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the end of a row, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    **{mark: "\\" + mark for mark in "&%$#_{}"},
}


@dataclass(frozen=True)
class Table:
    """Cells of text under a title.

    Attributes:
        title: The line above the table. An empty title prints nothing.
        rows: The cells of each row. Markdown and LaTeX set the first row as the header.
        alignment: "l" or "r" for each column.
        notes: The lines below the table.
    """

    title: str
    rows: Sequence[Sequence[str]]
    alignment: str
    notes: Sequence[str] = ()

    def text(self, gap: int = 3) -> str:
        """Return the table for a terminal, with `gap` spaces between its columns."""
        title = [as_one_line(self.title), ""] if self.title else []
        lines = [(" " * gap).join(row).rstrip() for row in self._padded(as_one_line)]
        notes = ["", *map(as_one_line, self.notes)] if self.notes else []
        return "\n".join([*title, *lines, *notes])

    def markdown(self, *, aligned: bool = True) -> str:
        """Return the table in GitHub's Markdown, with its columns padded if `aligned`."""
        title = [f"**{as_markdown(self.title)}**"] if self.title else []
        plain = [list(map(as_markdown, row)) for row in self.rows]
        rows = self._padded(as_markdown) if aligned else plain
        rows.insert(1, ["---:" if side == "r" else "---" for side in self.alignment])
        lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        notes = [f"Note: {as_markdown(note)}" for note in self.notes]
        return "\n\n".join([*title, lines, *notes])

    def latex(self) -> str:
        """Return the table as a LaTeX float, which needs the booktabs package."""
        header, *body = (" & ".join(row) + r" \\" for row in self._padded(_latex))
        caption = _latex(". ".join(filter(None, [self.title, *self.notes])))
        opening = [r"\begin{table}", r"\centering"]
        opening += [rf"\caption{{{caption}}}"] if caption else []
        grid = [rf"\begin{{tabular}}{{{self.alignment}}}", r"\toprule", header, r"\midrule", *body]
        return "\n".join([*opening, *grid, r"\bottomrule", r"\end{tabular}", r"\end{table}"])

    def render(self, style: Style) -> str:
        """Return the table in the style that a command's user chose."""
        return str(getattr(self, style)())

    def _padded(self, escape: Callable[[str], str]) -> list[list[str]]:
        rows = [[escape(cell) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            [
                cell.rjust(width) if side == "r" else cell.ljust(width)
                for cell, width, side in zip(row, widths, self.alignment, strict=True)
            ]
            for row in rows
        ]


def duration(seconds: float | None) -> str:
    """Return a time as a cell, to about three digits. Infinity is "never", and None is a dash."""
    if seconds is None:
        return "-"
    if math.isinf(seconds):
        return "never"
    value, unit = (1000 * seconds, "ms") if seconds < 1 else (seconds, "s")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def columns_as_text(columns: Mapping[str, "Array"], most_rows: int, advice: str = "") -> str:
    """Return the first rows of some named columns, and a count of them all if there are more."""
    cells = (map(_spell, column[:most_rows].tolist()) for column in columns.values())
    sides = "".join("l" if column.dtype.kind in "OU" else "r" for column in columns.values())
    text = Table("", [list(columns), *zip(*cells, strict=True)], sides).text(gap=2)
    rows = len(next(iter(columns.values())))
    return f"{text}\n... {rows:,} rows in all{advice}" if rows > most_rows else text


def _spell(value: object) -> str:
    """Spell out control characters, so that no id can give a terminal orders."""
    if isinstance(value, float):
        return f"{value:.3f}"
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(value))


def as_one_line(text: str) -> str:
    """Return the text with one space for each run of blanks and control characters."""
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())


def as_markdown(text: str) -> str:
    """Return the text as one line in which nothing acts as markup, in GitHub's dialect."""
    return re.sub(_MARKUP, r"\\\g<0>", as_one_line(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in as_one_line(text))
