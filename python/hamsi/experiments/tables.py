"""Tables of results, as plain text, Markdown or LaTeX."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hamsi.experiments.records import DataFacts
from hamsi.experiments.summary import Summary
from hamsi.training.escaping import as_markdown, as_one_line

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


def summary_table(data: DataFacts, summaries: Sequence[Summary]) -> Table:
    """A row for each contender on one data set."""
    columns = {
        "contender": [row.contender for row in summaries],
        data.metric().label: [_score(row) for row in summaries],
        "whole fit": [duration(row.seconds) for row in summaries],
        "passes": ["-" if row.passes is None else f"{row.passes:,.1f}" for row in summaries],
    }
    if (target := summaries[0].target) is not None:
        columns[f"time to {target:.4f}"] = [duration(row.seconds_to_target) for row in summaries]
    alignment = "l" + "r" * (len(columns) - 1)
    if any(row.remarks for row in summaries):
        columns["remarks"] = [row.remarks for row in summaries]
        alignment += "l"
    return Table(
        f"{data.label}: {data.description}",
        [list(columns), *zip(*columns.values(), strict=True)],
        alignment,
        [f"{row.contender}: {note}" for row in summaries for note in row.notes],
    )


def duration(seconds: float | None) -> str:
    """Seconds to about three digits. Infinity is a target that was not reached."""
    if seconds is None:
        return "-"
    if math.isinf(seconds):
        return "never"
    value, unit = (1000 * seconds, "ms") if seconds < 1 else (seconds, "s")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _score(row: Summary) -> str:
    if row.score is None:
        return "-"
    return f"{row.score:.4f}" + ("" if row.spread is None else f" ± {row.spread:.4f}")


def _latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in as_one_line(text))
