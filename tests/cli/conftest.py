import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from hamsi import MatrixFactorization
from hamsi.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def error(self):
        """The one line of a failure, which is the last."""
        assert self.code != 0
        assert self.err.count("hamsi: error: ") == 1
        assert self.err.splitlines()[-1].startswith("hamsi: error: ")
        return self.err.splitlines()[-1]


@pytest.fixture
def hamsi_command(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        return Outcome(main(shlex.split(line)), *capsys.readouterr())

    return run


@pytest.fixture
def write_ratings(tmp_path):
    def write(name, ratings):
        rows = zip(ratings.users, ratings.items, ratings.values, strict=True)
        path = Path(tmp_path, name)
        path.write_text("".join(f"{user}::{item}::{value:g}\n" for user, item, value in rows))
        return path

    return write


@pytest.fixture
def saved_model(train, tmp_path):
    """A fitted model, which is also in the file `model`."""
    model = MatrixFactorization(rank=4).fit(train)
    model.save(tmp_path / "model")
    return model
