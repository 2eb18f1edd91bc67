"""Judges whether new results are worse than old ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from hamsi._checks import check_number
from hamsi.experiments.changes import Change, Pairs, cost_change, score_change
from hamsi.experiments.records import DataFacts, Trial
from hamsi.experiments.results import Results
from hamsi.experiments.tables import duration
from hamsi.io.tables import Table

# Costs are measured to a score this much worse than the final one.
TARGET_SLACK = 0.005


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
    """The verdict on one figure of one contender. Without a change, `subject` says it all."""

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
        """A row for each finding."""
        header = ["data", "contender", "figure", "old", "new", "worse by", "range", "verdict"]
        rows = [
            [each.data, each.contender, each.subject, *_cells(each), str(each.verdict)]
            for each in self.findings
        ]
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
        score_threshold: The fraction by which the main metric, such as RMSE, may worsen.
        time_threshold: The fraction by which seconds and passes may grow.
        score_only: Whether to leave seconds and passes unjudged.
    """
    check_number("score_threshold", score_threshold)
    check_number("time_threshold", time_threshold)
    notes = list(_changed_settings(old, new))
    costs = [] if score_only else ["passes", "seconds"]
    if costs and str(old.machine) != str(new.machine):
        costs.remove("seconds")
        notes.append(f"Time is not judged, since {old.machine} is not {new.machine}")
    judge = _Judge(old, new, score_threshold, dict.fromkeys(costs, time_threshold))
    return Comparison(tuple(judge.findings()), tuple(notes))


@dataclass(frozen=True)
class _Judge:
    old: Results
    new: Results
    score_threshold: float
    cost_thresholds: dict[str, float]

    def findings(self) -> Iterator[Finding]:
        designs = self.old.design, self.new.design
        sets = {data.name: data for design in designs for data in design.data}
        names = dict.fromkeys(each.name for design in designs for each in design.contenders)
        for data in sets.values():
            if obstacle := self._obstacle(data):
                yield Finding(data.label, "all", obstacle, Verdict.NOT_COMPARABLE)
                continue
            for name in names:
                yield from self._of_contender(data, name)

    def _obstacle(self, data: DataFacts) -> str | None:
        old, new = self.old.design, self.new.design
        if not {each.name for each in old.data} & {each.name for each in new.data}:
            return "the other results lack this data"
        earlier = next((each for each in old.data if each.name == data.name), data)
        differences = {
            "the data differs": earlier.fingerprint != data.fingerprint,
            "the split differs": earlier.splitting != data.splitting,
            "the metric differs": earlier.metric() != data.metric(),
            "the budget differs": old.budget != new.budget,
            "no seed is in both": not set(old.seeds) & set(new.seeds),
        }
        return next((reason for reason, holds in differences.items() if holds), None)

    def _of_contender(self, data: DataFacts, name: str) -> Iterator[Finding]:
        def finding(subject: str, verdict: Verdict, change: Change | None = None) -> Finding:
            return Finding(data.label, name, subject, verdict, change)

        before, after = (_finals(results, data.name, name) for results in (self.old, self.new))
        planned = len(self.new.design.seeds) * self.new.design.repeats
        if bad := [trial for trial in after if not trial.finished]:
            yield finding(f"{bad[0].status} in {len(bad)} of {len(after)} trials", Verdict.WORSE)
        elif len(after) < planned:
            if before or _planned(self.new, data.name, name):
                yield finding(f"missing: {len(after)} of {planned} trials ran", Verdict.WORSE)
        elif not _planned(self.old, data.name, name):
            yield finding("new, with nothing to compare", Verdict.FINE)
        elif not (pairs := _pair_by_seed(before, after)):
            mended = any(not trial.finished for trial in before)
            subject = "did not finish before" if mended else "the old results are unfinished"
            yield finding(subject, Verdict.FINE if mended else Verdict.NOT_COMPARABLE)
        else:
            metric = data.metric()
            score = score_change(pairs, metric)
            yield finding(metric.label, _verdict(score, self.score_threshold), score)
            for cost, threshold in self.cost_thresholds.items():
                if change := cost_change(pairs, metric, cost, TARGET_SLACK):
                    yield finding(f"{cost} to target", _verdict(change, threshold), change)


def _verdict(change: Change, threshold: float) -> Verdict:
    if change.worsening > threshold:
        return Verdict.WORSE if change.low > threshold / 2 else Verdict.TOO_NOISY
    return Verdict.FINE if change.high <= 2 * threshold else Verdict.TOO_NOISY


def _planned(results: Results, data: str, contender: str) -> bool:
    design = results.design
    has_data = any(each.name == data for each in design.data)
    return has_data and any(each.name == contender for each in design.contenders)


def _finals(results: Results, data: str, contender: str) -> list[Trial]:
    return results.finals(data, contender) if _planned(results, data, contender) else []


def _pair_by_seed(old: list[Trial], new: list[Trial]) -> Pairs:
    seeds = {trial.seed for trial in old if trial.finished} & {trial.seed for trial in new}
    return {
        seed: (
            [trial for trial in old if trial.seed == seed and trial.finished],
            [trial for trial in new if trial.seed == seed],
        )
        for seed in sorted(seeds)
    }


def _changed_settings(old: Results, new: Results) -> Iterator[str]:
    """They are no obstacle: a change of defaults is just what the gate is there to judge."""
    earlier = {each.name: each.settings for each in old.design.contenders}
    for contender in new.design.contenders:
        for key, value in contender.settings.items():
            if (was := earlier.get(contender.name, {}).get(key, value)) != value:
                yield f"{contender.name}: {key} was {was}, and is now {value}"


def _cells(finding: Finding) -> list[str]:
    if (change := finding.change) is None:
        return [""] * 4
    spell = duration if finding.subject.startswith("seconds") else "{:.4f}".format
    if finding.subject.startswith("passes"):
        spell = "{:.1f}".format
    bounded = change.low > -1 and math.isfinite(change.high)
    noise = f"{change.low:+.2%} to {change.high:+.2%}" if bounded else "unknown"
    return [spell(change.old), spell(change.new), f"{change.worsening:+.2%}", noise]
