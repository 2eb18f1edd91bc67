"""Tables of results, as plain text, Markdown or LaTeX."""

import math
from collections.abc import Sequence

from hamsi.experiments.records import DataFacts
from hamsi.experiments.summary import Summary
from hamsi.io.tables import Table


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
