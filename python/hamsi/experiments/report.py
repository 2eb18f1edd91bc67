"""One HTML page with the tables, plots and settings, which needs no other file."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

import hamsi
from hamsi._types import PathLike
from hamsi.experiments.plots import Abscissa, band_of, draw_curves
from hamsi.experiments.records import DataFacts, Design, Machine, Trial
from hamsi.io.atomic import replacing
from hamsi.io.tables import Table
from hamsi.training.plots import FIGURE_SIZE, canvas

TEMPLATE = Path(__file__).with_suffix(".html")


@dataclass(frozen=True)
class Section:
    """The part of the page for one data set."""

    data: DataFacts
    table: Table
    trials: Sequence[Trial]
    contenders: Sequence[str]
    target: float | None

    def choices(self) -> dict[tuple[str, int], Mapping[str, str]]:
        """What each contender's grid chose on each seed."""
        return {(each.contender, each.seed): each.chosen for each in self.trials if each.chosen}

    def plots(self) -> Iterator[tuple[str, str]]:
        """A description and an SVG in base 64, for each view that some trial has figures for."""
        abscissae: list[Abscissa] = ["seconds", "passes"]
        for metric in self.data.metrics:
            for x in abscissae:
                if band_of(self.trials, metric, x) is None:
                    continue
                figure, gap = Figure(FIGURE_SIZE, layout="constrained"), metric.name == "objective"
                with canvas(None, figure.subplots()) as ax:
                    curves = self.data, self.trials, self.contenders
                    draw_curves(ax, *curves, metric=metric, x=x, gap=gap, target=self.target)
                figure.savefig(image := io.BytesIO(), format="svg")
                yield f"{metric.label} against {x}", base64.b64encode(image.getvalue()).decode()


def write_report(
    path: PathLike, title: str, design: Design, machine: Machine, sections: Sequence[Section]
) -> None:
    """Write the page. Every name and note is escaped."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string(TEMPLATE.read_text("utf-8")).render(
        title=title, version=hamsi.__version__, design=design, machine=machine, sections=sections
    )
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")
