"""What happened in a fit, and what its result may be said to score."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

import msgspec

from hamsi._types import PathLike
from hamsi.io.tables import as_markdown
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.history import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

JSON_VERSION = 1


class StopReason(StrEnum):
    """Why training ended."""

    CONVERGED = "converged"
    EPOCH_LIMIT = "epoch limit"
    TIME_LIMIT = "time limit"
    EARLY_STOP = "early stop"
    CALLBACK = "stopped by a callback"
    INTERRUPTED = "interrupted"
    DIVERGED = "diverged"


@dataclass(frozen=True)
class Scores:
    """Metrics on test data. Each is also an attribute, as in `scores.rmse`.

    Attributes:
        metrics: The value of each metric, by name.
        counts: The number of rows, and of rows that need a remark, by name.
        intervals: The ends of a 95% interval, for the metrics that have one.
        baselines: What a model with no skill scores on the same rows, by metric.
        interval_method: How the intervals were found.
    """

    metrics: Mapping[str, float]
    counts: Mapping[str, int]
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    baselines: Mapping[str, float] = field(default_factory=dict)
    interval_method: str = ""

    def __getattr__(self, name: str) -> float:
        # Through vars, since pickle and copy ask for attributes before there are any fields.
        for figures in (vars(self).get("metrics", {}), vars(self).get("counts", {})):
            if name in figures:
                return figures[name]  # type: ignore[no-any-return]
        raise AttributeError(f"there is no score named {name!r}")

    def __str__(self) -> str:
        metrics = ", ".join(f"{_title(name)} {value:.4f}" for name, value in self.metrics.items())
        counts = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in self.counts.items())
        return f"{metrics} ({counts})"

    def facts(self) -> dict[str, str]:
        """A labelled line for each metric that has an interval, and one for the method."""
        facts = {}
        for name, (low, high) in self.intervals.items():
            line = f"{self.metrics[name]:.4f} (95% interval {low:.4f} to {high:.4f})"
            if name in self.baselines:
                line += f"; no skill scores {self.baselines[name]:.4f}"
            title = _title(name)
            facts[title[0].upper() + title[1:]] = line
        if self.interval_method:
            facts["Intervals"] = self.interval_method
        return facts


@dataclass(frozen=True)
class RankingScores:
    """The quality of top-k lists, as means over users."""

    precision: float
    recall: float
    ndcg: float

    def __str__(self) -> str:
        return f"precision {self.precision:.4f}, recall {self.recall:.4f}, NDCG {self.ndcg:.4f}"


@dataclass(frozen=True)
class Rankings:
    """A model's top-k lists on test data, beside lists of the most popular unseen items.

    Attributes:
        relevant: The lowest test rating that counts as a hit.
        users: How many users have such a rating.
    """

    k: int
    relevant: float
    users: int
    model: RankingScores
    most_popular: RankingScores


@dataclass(frozen=True, repr=False)
class Report:
    """The account of one fit.

    Attributes:
        solver: The solver and its settings.
        metric: What the training and validation errors measure.
        history: A record for each epoch.
        stop_reason: Why training ended.
        delivered_epoch: The epoch whose weights the model holds.
        rule: The early-stopping rule that chose it, or None if it is simply the last.
        validation_data: What the validation errors were measured on, if anything.
        setup_seconds: Time spent before the first epoch.
        used_data: The role, "training" or "validation", of the data with each fingerprint.
        test: Scores on data that chose nothing. `evaluate` returns a report that has them.
        ranking: For a recommender, the scores of its lists on that data.
        notes: Labelled lines in which the estimator describes itself.
    """

    solver: str
    metric: str
    history: tuple[Record, ...]
    stop_reason: StopReason
    delivered_epoch: int
    rule: EarlyStopping | None
    validation_data: str | None
    setup_seconds: float
    used_data: Mapping[str, str]
    test: Scores | None = None
    ranking: Rankings | None = None
    notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def chosen_on(self) -> str | None:
        """The data that chose the delivered epoch, if any did."""
        return self.validation_data if self.rule else None

    @property
    def delivered(self) -> Record | None:
        """The delivered epoch's record, or None if training ended before it had one."""
        return next((r for r in self.history if r.epoch == self.delivered_epoch), None)

    def facts(self) -> dict[str, str]:
        """The report as labelled lines."""
        last = self.history[-1] if self.history else Record(0, 0, 0, 0, 0)
        choice = f"the best under {self.rule}" if self.rule else "the last"
        facts = {
            "Solver": self.solver,
            **self.notes,
            "Stopped": f"{self.stop_reason}, after epoch {last.epoch} ({last.passes:.1f} passes)",
            "Time": f"{last.seconds:.3f} s in the solver, {self.setup_seconds:.3f} s of set-up",
            "Delivered": f"epoch {self.delivered_epoch}, {choice}",
            "Chosen on": self.chosen_on or "no held-out data",
        }
        if delivered := self.delivered:
            facts["Training"] = f"{self.metric} {delivered.training_error:.4f}"
            if delivered.gap is not None:
                facts["Objective"] = (
                    f"{delivered.objective:.6g}, with a duality gap of {delivered.gap:.2g}"
                )
            if delivered.validation_error is not None:
                caveat = " (not a test score: this data chose the epoch)" if self.rule else ""
                facts["Validation"] = f"{self.metric} {delivered.validation_error:.4f}{caveat}"
        facts["Test"] = str(self.test or "none yet; evaluate() scores data that took no part")
        if self.test:
            facts |= self.test.facts()
        if ranking := self.ranking:
            hits = f"{ranking.users:,} users; a hit is rated {ranking.relevant:.3g} or more"
            facts[f"Top {ranking.k}"] = f"{ranking.model} ({hits})"
            facts["Popular"] = f"{ranking.most_popular} (the most rated unseen items)"
        return facts

    def __repr__(self) -> str:
        return "\n".join(f"{label:<11} {text}" for label, text in self.facts().items())

    def to_markdown(self) -> str:
        """The labelled lines as a Markdown table, in which no text acts as markup."""
        rows = (f"| {' | '.join(map(as_markdown, fact))} |\n" for fact in self.facts().items())
        return "| Report | |\n| --- | --- |\n" + "".join(rows)

    def to_json(self) -> str:
        """Every field and `chosen_on`, under a `format` and a `version`. NaN becomes null."""
        heading = {"format": "hamsi report", "version": JSON_VERSION}
        fields = heading | asdict(self) | {"chosen_on": self.chosen_on}
        encoded = msgspec.json.encode(fields, enc_hook=lambda number: number.item())
        return msgspec.json.format(encoded).decode() + "\n"

    def plot(self, path: PathLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the training and validation curves, with the delivered epoch marked.

        The plot goes to `path` if that is given, and onto `ax` or a new figure.
        """
        from hamsi.training.plots import canvas, draw_history

        with canvas(path, ax) as axes:
            draw_history(axes, self.history, self.metric, self.delivered_epoch)
        return axes


def _title(metric: str) -> str:
    return metric.upper() if len(metric) <= 4 else metric.replace("_", " ")
