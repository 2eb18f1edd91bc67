"""`hamsi compare`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from hamsi.io.outputs import check_outputs


def compare(
    old: Path,
    new: Path,
    /,
    *,
    score_threshold: float = 0.003,
    time_threshold: float = 0.2,
    score_only: Annotated[bool, Parameter(negative="")] = False,
    table: Literal["text", "markdown"] = "text",
    action_json: Path | None = None,
) -> int:
    """Judge whether new results are worse than old ones, beyond the noise.

    The exit code is 0 for fine, 3 for worse (a missing or failed contender too), 4 for too noisy
    to tell, and 5 for not comparable. Across CPUs or thread counts, seconds are not judged.

    Args:
        old: The results of `hamsi bench` before a change.
        new: Its results after the change.
        score_threshold: The fraction by which the final score, such as RMSE, may worsen.
        time_threshold: The fraction by which the seconds and passes to that score may grow.
        score_only: Judge only the final score.
        table: The table's format.
        action_json: Where to write the new results for github-action-benchmark.
    """
    from hamsi import experiments
    from hamsi.experiments.action_benchmark import write_action_benchmark

    check_outputs([action_json], [old, new])
    before, after = experiments.Results.load(old), experiments.Results.load(new)
    comparison = experiments.compare(
        before,
        after,
        score_threshold=score_threshold,
        time_threshold=time_threshold,
        score_only=score_only,
    )
    if action_json is not None:
        write_action_benchmark(after, action_json)
    print(comparison.table().render(table))
    return comparison.verdict
