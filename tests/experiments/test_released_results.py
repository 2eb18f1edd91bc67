"""Results that version 1 wrote compare with new ones only if they are on the same rows."""

from dataclasses import replace
from pathlib import Path
from shutil import copy

import numpy as np
import pytest
from scipy.sparse import csr_array

from hamsi import Experiment, MatrixFactorization, Ratings
from hamsi.experiments import RatingsData, Results, TableData, Verdict, compare

FOLDER = Path(__file__).parents[1] / "released" / "version-1"
with np.load(FOLDER / "expected.npz") as arrays:
    RATINGS = Ratings(arrays["users"], arrays["items"], arrays["values"])


def race(kind=RatingsData, **options):
    data = kind(RATINGS, synthetic=True, **options)
    return Experiment(data, {"HAMSI": MatrixFactorization(rank=4)}, seeds=[0, 1], threads=2)


def test_drawn_test_rows_are_not_comparable():
    comparison = compare(Results.load(FOLDER / "results.json"), race().run())
    assert comparison.verdict is Verdict.NOT_COMPARABLE
    assert [finding.subject for finding in comparison.findings] == ["the test rows differ"]
    assert "Make a new baseline" in str(comparison)


def test_drawn_test_rows_are_not_resumed(tmp_path):
    path = Path(copy(FOLDER / "results.json", tmp_path))
    with pytest.raises(ValueError, match=r"drew other test rows.*--no-resume"):
        race().run(path)
    assert path.read_bytes() == (FOLDER / "results.json").read_bytes()


def test_any_later_change_of_the_draw_is_noticed():
    class Redrawn(RatingsData):
        def hold_out(self, rows, fraction, seed):
            return rows.split(fraction, seed + 1)

    assert compare(race().run(), race(Redrawn).run()).verdict is Verdict.NOT_COMPARABLE


def test_results_without_test_rows_stay_comparable(tmp_path):
    stored = (FOLDER / "results.json").read_text("utf-8")
    stored = stored.replace("10% held out for testing", "no test ratings")
    (path := tmp_path / "old.json").write_text(stored.replace("test RMSE", "training RMSE"))
    old = Results.load(path)
    new = replace(old, design=race(test=None).design)
    assert old.design.data == new.design.data
    assert compare(old, new, score_only=True).verdict is Verdict.FINE


def test_the_facts_are_those_that_version_1_gave():
    X, y = np.arange(12.0).reshape(6, 2), np.array(list("ababab"))
    weighted = Ratings([1, 2, 3], ["007", "b", "ş"], [1, 2, 5], [1, 1, 2])
    sets = [
        RatingsData(weighted, test=Ratings([1], ["b"], [3.5])),
        TableData((X, y), test=None),
        TableData((csr_array(X), y), test=(X[:2], y[:2])),
    ]
    assert [(data.facts.fingerprint, data.facts.splitting) for data in sets] == [
        (
            "cffacce68890fbc863b8e1ed8d7c7c67",
            "the given test ratings; grids validated on 10%; clipped",
        ),
        ("ff540cb3c2fddac466439f9c4ee12379", "no test rows; grids validated on 10%"),
        ("9939bbe4277c741a11d7a69162985931", "the given test rows; grids validated on 10%"),
    ]
    assert not any(data.facts.draw for data in sets)
