"""Writes one HTML page with the tables, plots and settings, which needs no other file."""

import base64
import io
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from hamsi._types import PathLike
from hamsi._version import __version__
from hamsi.experiments.plots import band_of, draw_race
from hamsi.experiments.records import COSTS
from hamsi.experiments.summary import Race
from hamsi.io.atomic import replacing
from hamsi.training.plots import FIGURE_SIZE, canvas


def write_report(path: PathLike, races: Sequence[Race], **variables: object) -> None:
    """Fill in report.html with a section for each race. Every name and note is escaped."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    page = template.render(variables, races=races, plots=_plots, version=__version__)
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")


def _plots(race: Race) -> Iterator[tuple[str, str]]:
    """Yield a description and an SVG in base 64, for each view that some trial has figures for."""
    for metric, x in product(race.data.metrics, COSTS):
        if band_of(race.trials, metric, x):
            figure = Figure(FIGURE_SIZE, layout="constrained")
            with canvas(None, figure.subplots()) as ax:
                draw_race(ax, race, race.contenders, metric, x, gap=metric.name == "objective")
            figure.savefig(image := io.BytesIO(), format="svg")
            yield f"{metric.label} against {x}", base64.b64encode(image.getvalue()).decode()
