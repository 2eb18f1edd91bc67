"""Results as the JSON that github-action-benchmark charts, with `tool: customSmallerIsBetter`."""

import json
import math
from collections.abc import Iterator

import hamsi
from hamsi._types import PathLike
from hamsi.experiments.results import Results
from hamsi.io.atomic import replacing


def write_action_benchmark(results: Results, path: PathLike) -> None:
    """Write each contender's score and times. A score that is better when higher is negated."""
    # That format has no place for a version but this one.
    extra = f"hamsi {hamsi.__version__}; {results.machine}"
    entries = [
        {"name": name, "unit": unit, "value": value, "extra": extra}
        | ({} if spread is None else {"range": f"± {spread:.2g}"})
        for name, unit, value, spread in _figures(results)
        if value is not None and math.isfinite(value)
    ]
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(entries, indent=2) + "\n")


def _figures(results: Results) -> Iterator[tuple[str, str, float | None, float | None]]:
    for data in results.design.data:
        metric = data.metric()
        unit = metric.name if metric.lower_is_better else f"minus {metric.name}"
        for row in results.summary(data.name).values():
            place = f"{data.label} / {row.contender}"
            score = None if row.score is None else metric.loss(row.score)
            yield f"{place} / {metric.label}", unit, score, row.spread
            yield f"{place} / whole fit", "s", row.seconds, None
            yield f"{place} / time to target", "s", row.seconds_to_target, None
