"""The results of an experiment, and the forms that they can take."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from hamsi._checks import check_choice
from hamsi._types import PathLike
from hamsi.experiments.records import WORST, DataFacts, Design, Machine, Trial
from hamsi.experiments.storage import read_results, write_results
from hamsi.experiments.summary import Summary, summarize, targets_by_seed
from hamsi.experiments.tables import summary_table
from hamsi.io.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hamsi.experiments.plots import Abscissa


@dataclass(frozen=True, repr=False)
class Results:
    """An experiment's design, its machine, and its trials in the order in which they ran.

    Where a method takes `data`, that is a data set's name, and may be left out if there is one.
    """

    design: Design
    machine: Machine
    trials: tuple[Trial, ...]

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a JSON file of results."""
        return cls(*read_results(path))

    def save(self, path: PathLike) -> None:
        """Write everything as JSON."""
        write_results(path, self.design, self.machine, self.trials)

    def finals(self, data: str | None = None, contender: str | None = None) -> list[Trial]:
        """The trials on one data set, searches aside."""
        name = self._data(data).name
        return [
            trial
            for trial in self.trials
            if (trial.data, trial.stage) == (name, "final") and contender in (None, trial.contender)
        ]

    def targets(self, data: str | None = None) -> dict[int, float]:
        """The score to reach on each seed."""
        facts = self._data(data)
        target = self.design.targets.get(facts.name)
        return targets_by_seed(target, self.finals(data), facts.metric())

    def with_target(self, target: float | str) -> Self:
        """The same trials, timed to another score or to another contender's final score."""
        if isinstance(target, str):
            check_choice("target, unless it is a score,", target, [*self._contenders, WORST])
        targets = {data.name: target for data in self.design.data}
        return replace(self, design=replace(self.design, targets=targets))

    def summary(self, data: str | None = None) -> dict[str, Summary]:
        """Each contender's final score, its spread, and the time to the target."""
        facts, targets = self._data(data), self.targets(data)
        return {
            name: summarize(facts, name, self.finals(data, name), targets)
            for name in self._contenders
        }

    def records(self) -> list[dict[str, Any]]:
        """A flat row for each checkpoint, and one for each trial that has none.

        A row whose `stage` is "search" was scored on validation data.
        """
        metrics = dict.fromkeys(metric.name for data in self.design.data for metric in data.metrics)
        empty = dict.fromkeys(["seconds", "epoch", "passes"]) | metrics
        rows = []
        for trial in self.trials:
            shared = {key: getattr(trial, key) for key in ("data", "contender", "seed", "stage")}
            shared |= {"repeat": trial.repeat, "status": trial.status.value}
            shared["chosen"] = ", ".join(f"{key}={value}" for key, value in trial.chosen.items())
            points = [
                {"seconds": point.seconds, "epoch": point.epoch, "passes": point.passes}
                | dict(point.scores)
                for point in trial.checkpoints
            ] or [{}]
            rows += [shared | empty | point | {"last": point is points[-1]} for point in points]
        return rows

    def to_pandas(self) -> Any:
        """`records` as a pandas frame."""
        return self._frame("pandas")

    def to_polars(self) -> Any:
        """`records` as a polars frame."""
        return self._frame("polars")

    def table(self, data: str | None = None) -> Table:
        """`summary` as cells of text."""
        return summary_table(self._data(data), list(self.summary(data).values()))

    def to_text(self) -> str:
        """A plain table for each data set."""
        return "\n\n".join(self.table(data.name).text() for data in self.design.data)

    def to_markdown(self) -> str:
        """A Markdown table for each data set."""
        return "\n\n".join(self.table(data.name).markdown() for data in self.design.data)

    def to_latex(self) -> str:
        """A booktabs table for each data set."""
        return "\n\n".join(self.table(data.name).latex() for data in self.design.data)

    def to_html(self, path: PathLike, title: str = "Experiment") -> None:
        """Write one self-contained page with the tables, plots and settings."""
        from hamsi.experiments.report import Section, write_report

        sections = [
            Section(data, self.table(name), self.finals(name), self._contenders, self._target(name))
            for name, data in self._data_by_name.items()
        ]
        write_report(path, title, self.design, self.machine, sections)

    def __repr__(self) -> str:
        return self.to_text()

    def plot(
        self,
        path: PathLike | None = None,
        *,
        data: str | None = None,
        x: "Abscissa" = "seconds",
        y: str | None = None,
        gap: bool = False,
        contenders: Collection[str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw each contender's median curve, in a band from its best trial to its worst.

        Args:
            path: Where to write the plot, in the format of its suffix: PNG, PDF or SVG.
            x: "seconds" or "passes".
            y: A metric's name, such as "objective". The default is the main one.
            gap: Whether to draw the distance from the best score on each seed, on a log scale.
            contenders: The names of those to draw, if not all.
            ax: The axes to draw on, if not a new figure's.
        """
        from hamsi.experiments.plots import draw_curves
        from hamsi.training.plots import canvas

        check_choice("x", x, ("seconds", "passes"))
        for name in contenders or ():
            check_choice("each contender", name, self._contenders)
        facts = self._data(data)
        metric, target = facts.metric(y), self._target(data)
        names, trials = list(contenders or self._contenders), self.finals(data)
        with canvas(path, ax) as axes:
            draw_curves(axes, facts, trials, names, metric=metric, x=x, gap=gap, target=target)
        return axes

    @property
    def _contenders(self) -> list[str]:
        return [contender.name for contender in self.design.contenders]

    @property
    def _data_by_name(self) -> dict[str, DataFacts]:
        return {data.name: data for data in self.design.data}

    def _target(self, data: str | None) -> float | None:
        return self.summary(data)[self._contenders[0]].target

    def _data(self, name: str | None) -> DataFacts:
        by_name = self._data_by_name
        if name is None and len(by_name) == 1:
            return self.design.data[0]
        check_choice("data", name, by_name)
        return by_name[name or ""]

    def _frame(self, backend: Any) -> Any:
        import narwhals

        rows = self.records()
        columns = {key: [row[key] for row in rows] for key in (rows[0] if rows else ())}
        return narwhals.from_dict(columns, backend=backend).to_native()
