"""Prints a table as plain text, Markdown or LaTeX. Users' text in it never acts as markup."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
        rows: The first is the header.
        alignment: "l" or "r" for each column.
        notes: Lines to go below.
    """

    title: str
    rows: Sequence[Sequence[str]]
    alignment: str
    notes: Sequence[str] = ()

    def text(self) -> str:
        """For a terminal."""
        lines = ["   ".join(row).rstrip() for row in self._padded(as_one_line)]
        notes = ["", *map(as_one_line, self.notes)] if self.notes else []
        return "\n".join([as_one_line(self.title), "", *lines, *notes])

    def markdown(self) -> str:
        """In GitHub's dialect."""
        rows = self._padded(as_markdown)
        rows.insert(1, ["---:" if side == "r" else "---" for side in self.alignment])
        lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        notes = [f"Note: {as_markdown(note)}" for note in self.notes]
        return "\n\n".join([f"**{as_markdown(self.title)}**", lines, *notes])

    def latex(self) -> str:
        """A float that needs the booktabs package."""
        header, *body = (" & ".join(row) + r" \\" for row in self._padded(_latex))
        caption = _latex(". ".join([self.title, *self.notes]))
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        grid = [rf"\begin{{tabular}}{{{self.alignment}}}", r"\toprule", header, r"\midrule", *body]
        return "\n".join([*opening, *grid, r"\bottomrule", r"\end{tabular}", r"\end{table}"])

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


def as_one_line(text: str) -> str:
    """With one space for each run of blanks and control characters."""
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())


def as_markdown(text: str) -> str:
    """One line in which nothing acts as markup, in GitHub's dialect."""
    return re.sub(_MARKUP, r"\\\g<0>", as_one_line(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in as_one_line(text))
