import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from hamsi import Experiment, MatrixFactorization
from hamsi._native import LEVEL
from hamsi.experiments import RatingsData, Results, Status
from hamsi.io.tables import Table

CURVES = {
    "quick": {
        0: [[(1, 0.95), (2, 0.85), (3, 0.80)]],
        1: [[(2, 0.89), (4, 0.84), (6, 0.82)]],
        2: [[(3, 0.99), (6, 0.91), (9, 0.87)]],
    },
    "slow": {0: [[(10, 0.90)]], 1: [[(20, 0.94)]], 2: [[(30, 0.92)]]},
    "broken": {0: [Status.FAILED], 1: [Status.DIVERGED], 2: [Status.FAILED]},
}
NASTY = r"_a|b* <i>&amp; $\frac$ 5% [x](y) `z` ~~{#}^"


def test_the_summary_by_hand(made_up):
    quick, slow, broken = made_up(CURVES, target=0.9).summary().values()
    assert quick.score == pytest.approx(0.83)
    assert quick.spread == pytest.approx(np.std([0.80, 0.82, 0.87], ddof=1))
    assert (quick.seconds, quick.seconds_to_target, quick.passes_to_target) == (6, 2, 2)
    assert (slow.seconds_to_target, slow.remarks) == (np.inf, "missed the target in 2 of 3")
    assert (broken.score, broken.remarks) == (None, "failed in 2 of 3, diverged in 1 of 3")


def test_a_target_can_be_a_contenders_score_on_the_same_seed(made_up):
    results = made_up(CURVES)
    assert results.summary()["quick"].seconds_to_target is None
    assert results.with_target("quick").targets() == {0: 0.80, 1: 0.82, 2: 0.87}
    assert results.with_target("worst").targets() == {0: 0.90, 1: 0.94, 2: 0.92}
    assert made_up(CURVES, target="worst", lower=False).targets() == {0: 0.80, 1: 0.82, 2: 0.87}


def test_a_contender_reaches_its_own_median(made_up):
    results = made_up({"a": {0: [[(1, 0.8)], [(2, 0.9)]]}}, target="a")
    assert results.summary()["a"].seconds_to_target == 1


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9), st.floats(0, 1), st.booleans())
def test_time_to_target_is_the_first_checkpoint_that_is_as_good(made_up, scores, target, lower):
    results = made_up({"a": {0: [list(enumerate(scores, 1))]}}, target=target, lower=lower)
    good = np.array(scores) <= target if lower else np.array(scores) >= target
    expected = good.argmax() + 1 if good.any() else np.inf
    assert results.summary()["a"].seconds_to_target == expected


def test_frames_hold_a_row_for_each_checkpoint_and_failure(made_up):
    results = made_up(CURVES)
    pandas, polars = results.to_pandas(), results.to_polars()
    assert len(pandas) == len(polars) == 9 + 3 + 3
    ends = pandas[pandas["last"]].groupby("contender")["score"].mean()
    assert ends["quick"] == pytest.approx(0.83)
    assert polars.filter(status="failed")["score"].to_list() == [None, None]


def test_the_json_is_versioned_and_says_where_and_how_it_ran(ratings, tmp_path):
    path, model = tmp_path / "results.json", MatrixFactorization(2, solver="sgd")
    results = Experiment(ratings, {"a": model}, seeds=[0], epochs=np.int64(2), threads=1).run(path)
    document = json.loads(path.read_text())
    assert (document["format"], document["version"]) == ("hamsi results", 1)
    assert document["machine"]["instruction_set"] == LEVEL
    assert document["machine"]["threads"] == 1
    assert document["machine"]["versions"]["numpy"] == np.__version__
    assert document["design"]["contenders"][0]["settings"]["solver"] == "'sgd'"
    assert Results.load(path) == results


def test_the_hash_tells_apart_whatever_changes_the_split(ratings):
    hashes = [RatingsData(each).facts.fingerprint for each in (ratings[:], ratings, ratings[::-1])]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "not a file of experiment results"),
        (lambda text: "[]", "not a file of experiment results"),
        (lambda text: text.replace('"version":1', '"version":2'), "has version 2"),
        (lambda text: text.replace('"seed":1', '"seed":"x"'), r"trials\[1\]\.seed"),
        (lambda text: text.replace('{"score":0.85}', "{}"), "lacks that data's main metric"),
    ],
)
def test_a_damaged_file_is_refused(made_up, tmp_path, damage, cause):
    made_up(CURVES).save(path := tmp_path / "results.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=cause):
        Results.load(path)


def test_tables_show_the_figures(made_up):
    results = made_up(CURVES, target=0.9)
    row = r"quick\W+0\.8300 ± 0\.0361\W+6\.00 s\W+3\.0\W+2\.00 s"
    assert re.search(row, str(results))
    assert re.search(row, results.to_markdown())
    assert re.search(r"quick +& 0\.8300 \$\\pm\$ 0\.0361 &", results.to_latex())
    assert re.search(r"slow.*never +missed the target in 2 of 3", str(results))


def test_synthetic_data_is_called_synthetic(made_up):
    results = made_up(CURVES)
    data = (replace(results.design.data[0], synthetic=True),)
    results = replace(results, design=replace(results.design, data=data))
    title = results.plot(ax=Figure().subplots()).get_title("left")
    for text in str(results), results.to_markdown(), results.to_latex(), title:
        assert "synthetic" in text


@given(st.one_of(st.just(NASTY), st.text(sorted(set(NASTY + "!-\n")), min_size=1)))
def test_markdown_keeps_text_as_text(name):
    markdown = Table("title", [["name", "n"], [name, "1"]], "lr").markdown()
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    *_, cell, last = (token.children for token in tokens if token.type == "inline")
    assert {piece.type for piece in cell} <= {"text"}
    assert "".join(piece.content for piece in cell) == " ".join(name.split())
    assert last[0].content == "1"


def test_a_table_without_a_title_starts_with_its_rows():
    table = Table("", [["item", "n"], ["a", "12"]], "lr")
    assert table.text(gap=1) == "item  n\na    12"
    assert table.render("text") == "item    n\na      12"
    assert table.render("markdown").startswith("| item |  n |")
    assert "caption" not in table.render("latex")


def test_latex_keeps_text_as_text():
    latex = Table("a_b", [["name"], [r"[5% & \input{x}$~^#"]], "l").latex()
    assert r"\caption{a\_b}" in latex
    assert r"{[}5\% \& \textbackslash{}input\{x\}\$\textasciitilde{}\textasciicircum{}\#" in latex


def test_the_plot_is_the_median_in_a_band_from_best_to_worst(made_up):
    ax = made_up(CURVES, target=0.9).plot(ax=Figure().subplots())
    assert ax.lines[0].get_xydata().tolist() == [[2, 0.95], [4, 0.85], [6, 0.82]]
    band = ax.collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 4, 1]) == {0.84, 0.91}
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["quick", "slow", "target 0.9000"]


def test_the_gap_is_to_the_best_on_the_same_seed(made_up):
    ax = made_up(CURVES).plot(ax=Figure().subplots(), x="passes", gap=True, contenders=["slow"])
    assert ax.lines[0].get_xydata().tolist() == [[1, pytest.approx(0.10)]]
    assert ax.get_yscale() == "log"


def test_the_band_leaves_out_a_gap_of_zero(made_up):
    ax = made_up(CURVES).plot(ax=Figure().subplots(), x="passes", gap=True)
    assert set(ax.collections[0].get_paths()[0].vertices[:, 0]) == {1, 2}


def test_names_in_a_plot_are_not_read_as_formulas(made_up, tmp_path):
    ax = made_up({NASTY: CURVES["quick"]}, data=NASTY).plot(tmp_path / "plot.pdf")
    assert ax.get_legend().get_texts()[0].get_text() == NASTY
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


def test_a_plot_of_nothing_says_why(made_up, tmp_path):
    with pytest.raises(ValueError, match="no finished trial"):
        made_up({"broken": CURVES["broken"]}).plot(tmp_path / "plot.png")
    with pytest.raises(ValueError, match="no metric 'mae', only score"):
        made_up(CURVES).plot(y="mae")
    assert not list(tmp_path.iterdir())
