import json
import math
import pickle
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import make_classification

import hamsi

X, Y = make_classification(400, flip_y=0.2, random_state=0)
AWKWARD = r"şeker | <b>x</b> *y* _z_ __w__ a_b `c` [d](e) ![f](g) &amp; ~~h~~ \| \ $i$"


class Annotated(hamsi.SoftmaxRegression):
    def _problem(self, *arguments):
        return replace(super()._problem(*arguments), notes={"A label | long": AWKWARD})


@pytest.fixture(scope="module")
def model():
    return Annotated().fit(X[:300], Y[:300], validation=0.2)


@pytest.fixture(scope="module")
def report(model):
    return model.evaluate(X[300:], Y[300:])


def test_print_shows_notes_intervals_and_baselines(report):
    low, high = report.test.intervals["auc"]
    line = f"{report.test.auc:.4f} (95% interval {low:.4f} to {high:.4f}); no skill scores 0.5000"
    assert {f"AUC         {line}", f"A label | long {AWKWARD}"} < set(str(report).splitlines())


def test_notes_survive_saving_and_scores_survive_pickling(model, report, tmp_path):
    model.save(tmp_path / "model")
    assert hamsi.load(tmp_path / "model").report_.notes == {"A label | long": AWKWARD}
    assert pickle.loads(pickle.dumps(report)) == report


def test_markdown_renders_every_line_as_plain_text(report):
    broken = replace(report, notes={**report.notes, "Lines": "one\n\n# two"})
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(broken.to_markdown())
    cells = [token.children for token in tokens if token.type == "inline"][2:]
    assert {part.type for cell in cells for part in cell} == {"text"}
    texts = [cell[0].content for cell in cells]
    assert dict(zip(texts[::2], texts[1::2], strict=True)) == report.facts() | {
        "Lines": "one # two"
    }


def test_json_is_versioned_and_exact(report):
    found = json.loads(report.to_json())
    assert (found["format"], found["version"]) == ("hamsi report", 1)
    assert found["notes"] == report.notes
    assert found["rule"] == {"patience": 5, "every": 1, "min_delta": 0}
    assert found["chosen_on"] == "60 validation rows, held out of the training data, by class"
    assert found["test"]["metrics"] == report.test.metrics
    assert found["test"]["intervals"]["auc"] == list(report.test.intervals["auc"])
    assert len(found["history"]) == len(report.history)


def test_json_has_null_for_nan(report):
    diverged = replace(report, history=(replace(report.history[0], objective=math.nan),))
    assert json.loads(diverged.to_json())["history"][0]["objective"] is None
