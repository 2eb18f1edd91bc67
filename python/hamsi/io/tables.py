"""Prints a table as plain text, Markdown or LaTeX. Users' text in it never acts as markup."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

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

    def markdown(self) -> str:
        """Return the table in GitHub's dialect of Markdown."""
        title = [f"**{as_markdown(self.title)}**"] if self.title else []
        rows = self._padded(as_markdown)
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
        return {"text": self.text, "markdown": self.markdown, "latex": self.latex}[style]()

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


def as_one_line(text: str) -> str:
    """Return the text with one space for each run of blanks and control characters."""
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())


def as_markdown(text: str) -> str:
    """Return the text as one line in which nothing acts as markup, in GitHub's dialect."""
    return re.sub(_MARKUP, r"\\\g<0>", as_one_line(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in as_one_line(text))
