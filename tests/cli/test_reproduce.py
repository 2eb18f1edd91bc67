import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from hamsi import MatrixFactorization, read_ratings
from hamsi.experiments import Checkpoint, Results, Status, Trial, paper, paper_display
from hamsi.experiments.machine import this_machine
from hamsi.experiments.paper_display import paper_table, plot_paper


@pytest.fixture(autouse=True)
def data(ratings, write_ratings):
    return write_ratings("all.dat", ratings)


def results_with(ratings, *trials):
    design = paper.paper_experiment(ratings).design
    return Results(design, this_machine(2), trials)


def trial(contender, errors, status=Status.FINISHED):
    points = tuple(Checkpoint(n, n, n, {"rmse": rmse}) for n, rmse in enumerate(errors, 1))
    return Trial("ratings", contender, 0, "final", 0, status, points)


def test_it_runs_every_cell_and_resumes(hamsi_command, ratings):
    line = "reproduce all.dat --seconds 0.05 --rank 4 -o cells.json"
    assert hamsi_command(f"{line} --stop-after 3").out.count("not run") == 19
    first = Results.load("cells.json").trials
    run = hamsi_command(line)
    trials = Results.load("cells.json").trials
    assert (run.code, len(trials), trials[:3]) == (0, 22, first)
    assert not [each.note for each in trials if each.status is Status.FAILED]
    assert "training RMSE after 0.05 s" in run.out
    assert "authors" not in run.out
    for name in (paper.OUR_HAMSI, paper.OUR_SGD):
        last = next(each.last for each in trials if each.contender == name)
        assert re.search(rf"^{name} +{last.scores['rmse']:.4f}$", run.out, re.MULTILINE)
    assert imread("hamsi-paper.png").std() > 0


def test_each_cell_is_the_published_model_of_its_name(ratings):
    contenders = paper.paper_experiment(ratings, rank=7).contenders
    expected = MatrixFactorization.published(7, "mb-gd", scheme="color-b", order="random")
    settings = contenders["mb-GD, random, color-b"].method.get_params()
    assert settings == expected.get_params() | {"time_limit": None}
    assert len({each.method.solver for each in list(contenders.values())[:20]}) == 20


def test_the_table_puts_each_figure_in_its_cell(ratings, tmp_path):
    results = results_with(
        ratings,
        trial("HAMSI, random, strata", [7.0, 0.5]),
        trial("mb-GD, cyclic, color", [7.0], Status.DIVERGED),
        trial("mb-GD, cyclic, strata", [7.0, 1e12]),
        replace(trial("mb-GD, random, hogwild", [], Status.FAILED), note="MemoryError"),
    )
    table = paper_table(results, paper.PUBLISHED[0])
    cells = {(row[0], row[1]): dict(zip(table.rows[0], row, strict=True)) for row in table.rows}
    assert cells["HAMSI", "random"]["strata"] == "0.5000 (0.6088)"
    assert cells["mb-GD", "cyclic"]["color"] == "diverged (3.1061)"
    assert cells["mb-GD", "cyclic"]["strata"] == "diverged (2.5315)"
    assert cells["mb-GD", "random"]["hogwild"] == "failed (3.1433)"
    assert "mb-GD, random, hogwild: MemoryError" in table.notes
    plot_paper(results, tmp_path / "plot.svg", paper.PUBLISHED[0])
    assert "authors' figures" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize("lowest", [0.5, 1e-5, 1e-15])
def test_the_plots_error_labels_stay_apart(ratings, tmp_path, monkeypatch, lowest):
    figure = Figure(paper_display.FIGURE_SIZE, layout="constrained")
    monkeypatch.setattr(paper_display, "Figure", lambda **_: figure)
    plot_paper(results_with(ratings, trial(paper.OUR_SGD, [7.0, lowest])), tmp_path / "plot.png")
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) > 3
    assert not any(below.overlaps(above) for below, above in pairwise(boxes))


@pytest.mark.parametrize(("count", "seconds"), [(10**5, 25), (9 * 10**6, 250), (32 * 10**6, 500)])
def test_the_budget_follows_the_size(count, seconds):
    assert paper.seconds_for(count) == seconds


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o all.dat", "also an input"),
        ("--plot plot.txt", "must end in .png"),
        ("--stop-after 2", "needs --output"),
        ("--seconds 0", "seconds must be above 0"),
        ("--rank 0", "rank must be"),
    ],
)
def test_bad_input_is_an_error_and_writes_nothing(hamsi_command, data, options, cause):
    assert cause in hamsi_command(f"reproduce all.dat {options}").error
    assert list(Path().resolve().iterdir()) == [data]


def test_published_figures_go_only_with_their_own_data(real_data):
    ratings = read_ratings(real_data / "ml-1m" / "ratings.npz")
    assert paper.published_for(ratings).name == "MovieLens 1M"
    assert paper.published_for(ratings[1:]) is None
