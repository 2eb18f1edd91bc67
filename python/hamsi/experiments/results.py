"""The results of an experiment, their JSON file, and the other forms that they can take."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import msgspec

from hamsi._checks import check_choice
from hamsi._types import Frame, PathLike
from hamsi.experiments.records import COSTS, Cost, Design, Machine, Trial
from hamsi.experiments.summary import Race, Summary
from hamsi.io.atomic import replacing
from hamsi.io.tables import Style, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = "hamsi results"
VERSION = 1


class _Header(msgspec.Struct):
    format: str
    version: int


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
        """Return the results that `save` wrote to `path`."""
        content = Path(path).read_bytes()
        try:
            header = msgspec.json.decode(content, type=_Header)
            if header.format != FORMAT:
                raise msgspec.DecodeError(f"its format is {header.format!r}")
            if header.version != VERSION:
                raise ValueError(
                    f"{path} has version {header.version} of the results format, "
                    f"but this hamsi reads version {VERSION}"
                )
            results = msgspec.json.decode(content, type=cls)
            results._check_scores()
        except msgspec.DecodeError as error:
            raise ValueError(f"{path} is not a file of experiment results: {error}") from None
        return results

    def save(self, path: PathLike) -> None:
        """Write everything as JSON, replacing the file atomically."""
        document = {"format": FORMAT, "version": VERSION} | vars(self)
        content = msgspec.json.encode(document, enc_hook=lambda numpy_number: numpy_number.item())
        with replacing(path) as scratch:
            scratch.write_bytes(content + b"\n")

    def finals(self, data: str | None = None, contender: str | None = None) -> list[Trial]:
        """Return the trials on one data set, searches aside, of one contender or of all."""
        return [trial for trial in self._race(data).trials if contender in (None, trial.contender)]

    def targets(self, data: str | None = None) -> dict[int, float]:
        """Return the score to reach on each seed."""
        return self._race(data).targets

    def with_target(self, target: float | str) -> Self:
        """Return the same trials, timed to another score or to a contender's final score."""
        return replace(self, design=self.design.with_target(target))

    def summary(self, data: str | None = None) -> dict[str, Summary]:
        """Return each contender's final score, its spread, and the time to the target."""
        race = self._race(data)
        return {name: race.summary(name) for name in race.contenders}

    def records(self) -> list[dict[str, object]]:
        """Return a flat row for each checkpoint, and one for each trial that has none.

        A row whose `stage` is "search" was scored on validation data.
        """
        counts = ["seconds", "epoch", "passes"]
        empty = dict.fromkeys(counts + [m.name for data in self.design.data for m in data.metrics])
        rows = []
        for trial in self.trials:
            shared = {key: getattr(trial, key) for key in ("data", "contender", "seed", "stage")}
            shared |= {"repeat": trial.repeat, "status": trial.status.value}
            shared["chosen"] = ", ".join(f"{key}={value}" for key, value in trial.chosen.items())
            points = [
                {key: getattr(point, key) for key in counts} | dict(point.scores)
                for point in trial.checkpoints
            ] or [{}]
            rows += [shared | empty | point | {"last": point is points[-1]} for point in points]
        return rows

    def to_pandas(self) -> Frame:
        """Return `records` as a pandas frame."""
        return self._frame("pandas")

    def to_polars(self) -> Frame:
        """Return `records` as a polars frame."""
        return self._frame("polars")

    def table(self, data: str | None = None) -> Table:
        """Return `summary` as cells of text."""
        return self._race(data).table()

    def to_text(self, style: Style = "text") -> str:
        """Return a table for each data set: plain by default, or "markdown" or "latex"."""
        return "\n\n".join(self.table(data.name).render(style) for data in self.design.data)

    def to_markdown(self) -> str:
        """Return a Markdown table for each data set."""
        return self.to_text("markdown")

    def to_latex(self) -> str:
        """Return a LaTeX table for each data set. They need the booktabs package."""
        return self.to_text("latex")

    def to_html(self, path: PathLike, title: str = "Experiment") -> None:
        """Write one self-contained page with the tables, plots and settings."""
        from hamsi.experiments.report import write_report

        races = [self._race(data.name) for data in self.design.data]
        write_report(path, races, title=title, design=self.design, machine=self.machine)

    def __repr__(self) -> str:
        return self.to_text()

    def plot(
        self,
        path: PathLike | None = None,
        *,
        data: str | None = None,
        x: Cost = "seconds",
        y: str | None = None,
        gap: bool = False,
        contenders: Collection[str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw each contender's median curve in a band from best to worst, and return the axes.

        Args:
            path: Where to write the plot, in the format of its suffix: PNG, PDF or SVG.
            x: "seconds" or "passes".
            y: A metric's name, such as "objective". The default is the main one.
            gap: Whether to draw the distance from the best score on each seed, on a log scale.
            contenders: The names of those to draw, if not all.
            ax: The axes to draw on, if not a new figure's.
        """
        from hamsi.experiments.plots import draw_race
        from hamsi.training.plots import canvas

        race = self._race(data)
        metric = race.data.metric(y)
        check_choice("x", x, COSTS)
        for name in contenders or ():
            check_choice("each contender", name, race.contenders)
        with canvas(path, ax) as axes:
            draw_race(axes, race, contenders or race.contenders, metric, x, gap=gap)
        return axes

    def _check_scores(self) -> None:
        main = {data.name: data.metric().name for data in self.design.data}
        for t in self.trials:
            if t.finished and any(main.get(t.data) not in point.scores for point in t.checkpoints):
                raise msgspec.DecodeError(f"a trial on {t.data!r} lacks that data's main metric")

    def _race(self, data: str | None) -> Race:
        names = [each.name for each in self.design.data]
        name = names[0] if data is None and len(names) == 1 else data
        check_choice("data", name, names)
        facts = next(each for each in self.design.data if each.name == name)
        trials = [trial for trial in self.trials if (trial.data, trial.stage) == (name, "final")]
        contenders = [each.name for each in self.design.contenders]
        return Race(facts, contenders, trials, self.design.targets.get(facts.name))

    def _frame(self, backend: Literal["pandas", "polars"]) -> Frame:
        import narwhals

        rows = self.records()
        columns = {key: [row[key] for row in rows] for key in (rows[0] if rows else ())}
        return narwhals.from_dict(columns, backend=backend).to_native()
