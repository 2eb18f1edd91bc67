import io

import pytest
from matplotlib.image import imread

from hamsi import EarlyStopping, MatrixFactorization
from hamsi.training import progress


@pytest.fixture(scope="module")
def report(train, held_out):
    model = MatrixFactorization(penalty=0.1, early_stopping=EarlyStopping(2, every=2))
    return model.fit(train, validation=held_out).report_


def test_the_report_names_the_epoch_the_rule_and_the_data_that_chose(report, held_out):
    text = str(report)
    assert f"epoch {report.delivered_epoch}, the best under" in text
    assert "patience 2, checked every 2 epochs" in text
    assert f"{len(held_out):,} validation ratings, given by the caller" in text
    assert "not a test score" in text
    assert report.test is None


def test_the_plot_has_both_curves_and_marks_the_delivered_epoch(report, tmp_path):
    training, validation, mark = report.plot(tmp_path / "curves.png").lines
    checked = report.history[1::2]
    assert list(training.get_ydata()) == [record.training_error for record in checked]
    assert list(validation.get_ydata()) == [record.validation_error for record in checked]
    assert mark.get_xdata()[0] == report.delivered_epoch
    assert imread(tmp_path / "curves.png").shape[:2] == (600, 960)
    assert [path.name for path in tmp_path.iterdir()] == ["curves.png"]


def test_a_failed_plot_leaves_the_old_file(report, tmp_path):
    path = tmp_path / "curves.unknown"
    path.write_text("old")
    with pytest.raises(ValueError, match="unknown"):
        report.plot(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("verbose", "stream", "quiet_seconds", "shown"),
    [
        (True, io.StringIO, 60, True),
        (None, Terminal, 0, True),
        (None, Terminal, 60, False),
        (None, io.StringIO, 0, False),
        (False, Terminal, 0, False),
    ],
)
def test_progress_shows_when_asked_or_in_a_long_fit_on_a_terminal(
    train, monkeypatch, verbose, stream, quiet_seconds, shown
):
    monkeypatch.setattr("sys.stderr", output := stream())
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setenv("TERM", "xterm")
    MatrixFactorization(max_epochs=3, verbose=verbose).fit(train)
    assert ("epoch 3" in output.getvalue()) == shown
