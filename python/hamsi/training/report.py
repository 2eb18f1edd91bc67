"""What happened in a fit, and what its result may be said to score."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Self

import msgspec

from hamsi._types import PathLike
from hamsi.io.tables import Table
from hamsi.metrics.scores import Rankings, Scores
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
    FINISHED = "finished"  # The model has no epochs.


@dataclass(frozen=True, repr=False)
class Report:
    """The account of one fit.

    Attributes:
        solver: The solver and its settings, or the model and its settings if it has no epochs.
        metric: What the training and validation errors measure.
        history: A record for each epoch.
        stop_reason: Why training ended.
        delivered_epoch: The epoch whose weights the model holds.
        rule: The early-stopping rule that chose it, or None if it is simply the last.
        validation_data: What the validation errors were measured on, if anything.
        setup_seconds: Time spent before the first epoch.
        test: Scores on data that chose nothing. `evaluate` returns a report that has them.
        ranking: For a recommender, the scores of its lists on that data.
        notes: Labelled lines in which the estimator describes itself.
    """

    solver: str
    metric: str = ""
    history: tuple[Record, ...] = ()
    stop_reason: StopReason = StopReason.FINISHED
    delivered_epoch: int = 0
    rule: EarlyStopping | None = None
    validation_data: str | None = None
    setup_seconds: float = 0.0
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

    def facts(self, tester: str = "evaluate()") -> dict[str, str]:
        """Return the report as labelled lines."""
        if self.stop_reason is StopReason.FINISHED:
            facts = {"Model": self.solver, **self.notes, "Time": f"{self.setup_seconds:.3f} s"}
        else:
            facts = {"Solver": self.solver, **self.notes, **self._training_facts()}
        facts["Test"] = str(self.test or f"none yet; {tester} scores data that took no part")
        if self.test:
            facts |= self.test.facts()
        if ranking := self.ranking:
            hits = f"{ranking.users:,} users; a hit is rated {ranking.relevant:.3g} or more"
            facts[f"Top {ranking.k}"] = f"{ranking.model} ({hits})"
            facts["Popular"] = f"{ranking.most_popular} (the most rated unseen items)"
        return facts

    def _training_facts(self) -> dict[str, str]:
        last = self.history[-1] if self.history else Record(0, 0, 0, 0, 0)
        choice = f"the best under {self.rule}" if self.rule else "the last"
        facts = {
            "Stopped": f"{self.stop_reason}, after epoch {last.epoch} ({last.passes:.1f} passes)",
            "Time": f"{last.seconds:.3f} s in the solver, {self.setup_seconds:.3f} s of set-up",
            "Delivered": f"epoch {self.delivered_epoch}, {choice}",
            "Chosen on": self.chosen_on or "no held-out data",
        }
        if delivered := self.delivered:
            facts["Training"] = f"{self.metric} {delivered.training_error:.4f}"
            if (gap := delivered.gap) is not None:
                facts["Objective"] = f"{delivered.objective:.6g}, with a duality gap of {gap:.2g}"
            if delivered.validation_error is not None:
                caveat = " (not a test score: this data chose the epoch)" if self.rule else ""
                facts["Validation"] = f"{self.metric} {delivered.validation_error:.4f}{caveat}"
        return facts

    def __repr__(self) -> str:
        return self.to_text()

    def to_text(self, tester: str = "evaluate()") -> str:
        """Return the labelled lines. `tester` names the way to a test score, if there is none."""
        return "\n".join(f"{label:<11} {text}" for label, text in self.facts(tester).items())

    def to_markdown(self, tester: str = "evaluate()") -> str:
        """Return the labelled lines as a Markdown table, in which no text acts as markup."""
        rows = [("Report", ""), *self.facts(tester).items()]
        return Table("", rows, "ll").markdown(aligned=False) + "\n"

    def to_json(self) -> str:
        """Return every field and `chosen_on`, under a `format` and a `version`. NaN is null."""
        heading = {"format": "hamsi report", "version": JSON_VERSION}
        fields = heading | asdict(self) | {"chosen_on": self.chosen_on}
        encoded = msgspec.json.encode(fields, enc_hook=lambda number: number.item())
        return msgspec.json.format(encoded).decode() + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Return the report that `to_json` wrote, in this release or an earlier one."""
        fields = msgspec.json.decode(text, type=dict)
        if (fields.get("format"), fields.get("version")) != ("hamsi report", JSON_VERSION):
            raise ValueError(f"this is not a hamsi report of version {JSON_VERSION}")
        for record in fields.get("history", ()):
            for name in "objective", "training_error":
                record[name] = math.nan if record[name] is None else record[name]
        return msgspec.convert(fields, cls)

    def plot(self, path: PathLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the training and validation curves, with the delivered epoch marked.

        The plot goes to `path` if that is given, and onto `ax` or a new figure.
        """
        from hamsi.training.plots import canvas, draw_history

        with canvas(path, ax) as axes:
            draw_history(axes, self.history, self.metric, self.delivered_epoch)
        return axes
