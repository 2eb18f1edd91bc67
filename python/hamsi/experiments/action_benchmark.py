"""Results as the JSON that github-action-benchmark charts, with `tool: customSmallerIsBetter`."""

import json
import math

from hamsi._types import PathLike
from hamsi._version import __version__
from hamsi.experiments.results import Results
from hamsi.io.atomic import replacing


def write_action_benchmark(results: Results, path: PathLike) -> None:
    """Write each contender's score and times. A score that is better when higher is negated."""
    # That format has no place for a version but this one.
    extra = f"hamsi {__version__}; {results.machine}"
    entries = []
    for data in results.design.data:
        metric = data.metric()
        score_unit = metric.name if metric.lower_is_better else f"minus {metric.name}"
        for row in results.summary(data.name).values():
            spread = {} if row.spread is None else {"range": f"± {row.spread:.2g}"}
            for figure, unit, value, more in [
                (metric.label, score_unit, row.score and metric.loss(row.score), spread),
                ("whole fit", "s", row.seconds, {}),
                ("time to target", "s", row.seconds_to_target, {}),
            ]:
                if value is not None and math.isfinite(value):
                    name = f"{data.label} / {row.contender} / {figure}"
                    entries.append(
                        {"name": name, "unit": unit, "value": value, "extra": extra} | more
                    )
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(entries, indent=2) + "\n")
