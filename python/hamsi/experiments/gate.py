"""Judges whether new results are worse than old ones."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

from hamsi._checks import check_number
from hamsi.experiments.changes import Change, cost_change, score_change
from hamsi.experiments.records import Cost, DataFacts, Design, Trial
from hamsi.experiments.results import Results
from hamsi.io.tables import Table, duration

OTHER_ROWS = "the test rows differ"
OTHER_ROWS_NOTE = (
    "The test rows differ because the two runs' versions of hamsi draw other rows from the same "
    "seed. Make a new baseline with this version (hamsi bench --no-resume), or give both versions "
    "the test rows as a file."
)


class Verdict(IntEnum):
    """The outcome of a comparison. Its value is the exit code of `hamsi compare`."""

    FINE = 0
    WORSE = 3
    TOO_NOISY = 4
    NOT_COMPARABLE = 5

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Finding:
    """The verdict on one figure of one contender. If no figure was measured, `subject` says why."""

    data: str
    contender: str
    subject: str
    verdict: Verdict
    change: Change | None = None


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found, with notes on what it did not judge."""

    findings: tuple[Finding, ...]
    notes: tuple[str, ...]

    @property
    def verdict(self) -> Verdict:
        """The gravest of the findings: worse, then not comparable, then too noisy."""
        found = {finding.verdict for finding in self.findings}
        order = Verdict.WORSE, Verdict.NOT_COMPARABLE, Verdict.TOO_NOISY
        return next((verdict for verdict in order if verdict in found), Verdict.FINE)

    def table(self) -> Table:
        """Return a table with a row for each finding."""
        header = ["data", "contender", "figure", "old", "new", "worse by", "range", "verdict"]
        rows = [[f.data, f.contender, f.subject, *_cells(f), str(f.verdict)] for f in self.findings]
        return Table(f"Verdict: {self.verdict}", [header, *rows], "lllrrrrl", self.notes)

    def __repr__(self) -> str:
        return self.table().text()


def compare(
    old: Results,
    new: Results,
    *,
    score_threshold: float = 0.003,
    time_threshold: float = 0.2,
    score_only: bool = False,
) -> Comparison:
    """Judge each contender's final score, and the passes and seconds that it took to get there.

    A figure is worse if it worsened by more than its threshold, and by more than half of that
    even at the kind end of its range. It is fine if it worsened by no more than its threshold,
    and by no more than twice that at the harsh end. Otherwise it is too noisy to tell.

    Args:
        old, new: The results before and after a change.
        score_threshold: The fraction by which the main metric, such as RMSE, may worsen.
        time_threshold: The fraction by which seconds and passes may grow.
        score_only: Whether to leave seconds and passes unjudged.

    Returns:
        The findings and their `verdict`, which print as a table.
    """
    check_number("score_threshold", score_threshold)
    check_number("time_threshold", time_threshold)
    notes, findings = list(_changed_settings(old.design, new.design)), []
    costs: dict[Cost, float] = {} if score_only else {"passes": time_threshold}
    if costs and str(old.machine) == str(new.machine):
        costs["seconds"] = time_threshold
    elif costs:
        notes.append(f"Time is not judged, since {old.machine} is not {new.machine}")
    names = dict.fromkeys(each.name for each in old.design.contenders + new.design.contenders)
    for data in {each.name: each for each in old.design.data + new.design.data}.values():
        if obstacle := _obstacle(old.design, new.design, data):
            findings.append(Finding(data.label, "all", obstacle, Verdict.NOT_COMPARABLE))
            continue
        for name in names:
            findings += _judge(old, new, data, name, score_threshold, costs)
    if any(finding.subject == OTHER_ROWS for finding in findings):
        notes.append(OTHER_ROWS_NOTE)
    return Comparison(tuple(findings), tuple(notes))


def _obstacle(old: Design, new: Design, data: DataFacts) -> str | None:
    """Return the reason why the scores on this data set cannot be compared, if there is one."""
    earlier = next((each for each in old.data if each.name == data.name), data)
    shared = {each.name for each in old.data} & {each.name for each in new.data}
    differences = {
        "the other results lack this data": not shared,
        "the data differs": earlier.fingerprint != data.fingerprint,
        "the split differs": earlier.splitting != data.splitting,
        OTHER_ROWS: earlier.draw != data.draw,
        "the metric differs": earlier.metric() != data.metric(),
        "the budget differs": old.budget != new.budget,
        "no seed is in both": not set(old.seeds) & set(new.seeds),
    }
    return next((reason for reason, holds in differences.items() if holds), None)


def _judge(
    old: Results,
    new: Results,
    data: DataFacts,
    name: str,
    score_threshold: float,
    cost_thresholds: Mapping[Cost, float],
) -> Iterator[Finding]:
    """Yield the findings on one contender."""
    finding, metric = partial(Finding, data.label, name), data.metric()
    before, after = (_finals(results, data.name, name) for results in (old, new))
    ran, planned = after or [], len(new.design.seeds) * new.design.repeats
    finished = [trial for trial in before or () if trial.finished]
    pairs = [
        ([t for t in finished if t.seed == seed], [t for t in ran if t.seed == seed])
        for seed in sorted({t.seed for t in finished} & {t.seed for t in ran})
    ]
    if bad := [trial for trial in ran if not trial.finished]:
        yield finding(f"{bad[0].status} in {len(bad)} of {len(ran)} trials", Verdict.WORSE)
    elif len(ran) < planned:
        if before or after is not None:
            yield finding(f"missing: {len(ran)} of {planned} trials ran", Verdict.WORSE)
    elif before is None:
        yield finding("new, with nothing to compare", Verdict.FINE)
    elif not pairs and len(finished) < len(before):
        yield finding("did not finish before", Verdict.FINE)
    elif not pairs:
        yield finding("the old results are unfinished", Verdict.NOT_COMPARABLE)
    else:
        score = score_change(pairs, metric)
        yield finding(metric.label, _verdict(score, score_threshold), score)
        for cost, threshold in cost_thresholds.items():
            if change := cost_change(pairs, metric, cost):
                yield finding(f"{cost} to target", _verdict(change, threshold), change)


def _verdict(change: Change, threshold: float) -> Verdict:
    if change.worsening > threshold:
        return Verdict.WORSE if change.low > threshold / 2 else Verdict.TOO_NOISY
    return Verdict.FINE if change.high <= 2 * threshold else Verdict.TOO_NOISY


def _finals(results: Results, data: str, contender: str) -> list[Trial] | None:
    """Return a contender's final trials, or None if the experiment did not plan any."""
    has_data = any(each.name == data for each in results.design.data)
    has_contender = any(each.name == contender for each in results.design.contenders)
    return results.finals(data, contender) if has_data and has_contender else None


def _changed_settings(old: Design, new: Design) -> Iterator[str]:
    """Yield a note on each changed setting. Such a change is just what the gate has to judge."""
    earlier = {each.name: each.settings for each in old.contenders}
    for contender in new.contenders:
        for key, value in contender.settings.items():
            if (was := earlier.get(contender.name, {}).get(key, value)) != value:
                yield f"{contender.name}: {key} was {was}, and is now {value}"


def _cells(finding: Finding) -> list[str]:
    if (change := finding.change) is None:
        return [""] * 4
    formats = {"seconds to target": duration, "passes to target": "{:.1f}".format}
    spell = formats.get(finding.subject, "{:.4f}".format)
    bounded = change.low > -1 and math.isfinite(change.high)
    noise = f"{change.low:+.2%} to {change.high:+.2%}" if bounded else "unknown"
    return [spell(change.old), spell(change.new), f"{change.worsening:+.2%}", noise]
