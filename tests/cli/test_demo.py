import re

import numpy as np
import pytest
from matplotlib.image import imread

from hamsi import MatrixFactorization
from hamsi.cli import main


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def file(ratings, tmp_path):
    table = np.column_stack([ratings.users, ratings.items, ratings.values])
    np.savetxt(tmp_path / "stars.dat", table, fmt="%d", delimiter="::")
    return tmp_path / "stars.dat"


def rmse_of(contender, output):
    return float(re.search(rf"^{contender} +(\d\.\d+) ±", output, re.MULTILINE)[1])


def test_without_a_file_it_says_synthetic_and_writes_the_plot(capsys):
    assert main(["demo", "--rank", "8"]) == 0
    output = capsys.readouterr().out
    assert output.startswith("Synthetic ratings")
    # The stars are rounded after noise of deviation 0.75, and deviate by more than 1 in all.
    assert 0.75 < rmse_of("HAMSI", output) < 0.9
    assert 0.75 < rmse_of("SGD", output) < 0.9
    assert imread("hamsi-demo.png").std() > 0


def test_on_a_file_it_reports_what_an_ordinary_fit_scores(file, train, held_out, capsys):
    assert main(["demo", str(file), "--plot", "race.svg"]) == 0
    output = capsys.readouterr().out
    expected = MatrixFactorization().fit(train).evaluate(held_out).test.rmse
    assert rmse_of("HAMSI", output) == pytest.approx(expected, abs=0.003)
    assert "stars.dat" in output
    assert "synthetic" not in output.lower()
    assert "<svg" in (file.parent / "race.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--plot", "stars.dat"], "also an input"),
        (["--plot", "nowhere/race.png"], "no folder"),
        (["--plot", "race.txt"], "must end in .png"),
        (["--rank", "0"], "rank must be"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(file, capsys, arguments, cause):
    before = file.read_bytes()
    assert main(["demo", str(file), *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert list(file.parent.iterdir()) == [file]
    assert file.read_bytes() == before
