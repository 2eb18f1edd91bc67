import sys
from pathlib import Path

import numpy as np
import pytest

from hamsi import Experiment, MatrixFactorization
from hamsi.cli import main
from hamsi.experiments import Results, read_spec
from hamsi.solvers import Sgd

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SPEC = """
seeds = [1]
epochs = 3
threads = 1

[[data]]
name = "small"
generate = { users = 400, items = 200, ratings = 24_000, seed = 1 }

[[contenders]]
name = "ours"
settings = { rank = 4, solver = "sgd", solver__step = 0.03 }
"""
PLUGIN = """
import numpy as np
from types import SimpleNamespace
from hamsi.solvers import Lbfgs as Mine

def constant(task, value):
    return SimpleNamespace(predict=lambda pairs: np.full(len(pairs), value))
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def bench(spec, *arguments):
    Path("spec.toml").write_text(spec)
    return main(["bench", "spec.toml", *arguments])


def test_a_file_runs_the_same_experiment_as_python(ratings, capsys):
    assert bench(SPEC, "-o", "out.json", "--html", "out.html", "--plot", "out.png") == 0
    contenders = {"ours": MatrixFactorization(4, solver=Sgd(step=0.03))}
    expected = Experiment(ratings, contenders, seeds=[1], epochs=3, threads=1).run()
    assert Results.load("out.json").trials[0].last.scores == expected.trials[0].last.scores
    output, score = capsys.readouterr().out, f"{expected.summary()['ours'].score:.4f}"
    assert "small (synthetic)" in output
    assert score in output
    assert score in Path("out.html").read_text("utf-8")
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_it_resumes_and_says_so(capsys):
    bench(SPEC, "-o", "out.json")
    first = Results.load("out.json").trials[0]
    assert capsys.readouterr().err == ""
    bench(SPEC, "-o", "out.json", "--repeats", "2", "--table", "latex")
    output = capsys.readouterr()
    assert "1 of 2 trials come from out.json" in output.err
    assert output.out.startswith(r"\begin{table}")
    assert Results.load("out.json").trials[0] == first
    assert bench(SPEC.replace("0.03", "0.04"), "-o", "out.json") == 1
    assert bench(SPEC.replace("0.03", "0.04"), "-o", "out.json", "--no-resume") == 0


def test_files_and_modules_are_found_beside_the_spec():
    Path("study").mkdir()
    Path("study/bench_plugin.py").write_text(PLUGIN)
    Path("study/stars.csv").write_text("1,1,1\n1,2,5\n2,1,3\n2,2,3\n")
    Path("study/spec.toml").write_text("""
        seeds = [0]
        spacing = false
        data = [{ name = "stars", file = "stars.csv", test = 0 }]
        contenders = [
            { name = "three", method = "bench_plugin:constant", settings = { value = 3 } },
            { name = "mean", method = "sklearn.dummy:DummyRegressor" },
            { name = "mine", settings = { solver = "bench_plugin:Mine", solver__memory = 2 } },
        ]
    """)
    assert main(["bench", "study/spec.toml", "-o", "out.json"]) == 0
    results = Results.load("out.json")
    three, mean, mine = results.summary().values()
    assert mine.score < three.score == mean.score == pytest.approx(2**0.5)
    assert results.design.contenders[2].settings["solver"] == "Lbfgs(memory=2)"
    assert main(["bench", "study/spec.toml", "-o", "study/stars.csv", "--no-resume"]) == 1


def test_a_method_may_be_a_preset():
    Path("spec.toml").write_text(
        SPEC.partition("settings")[0] + 'method = "MatrixFactorization.published"'
    )
    settings = read_spec("spec.toml").contenders["ours"].method.get_params()
    assert settings == MatrixFactorization.published().get_params()


def test_the_published_race_keeps_the_split_that_numpy_draws(ratings, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setattr("rating_sets.movielens", lambda size: ratings)
    published = (BENCHMARKS / "movielens-1m.toml").read_text()
    Path("spec.toml").write_text(published.partition('[[contenders]]\nname = "LIBMF"')[0])
    rows = read_spec("spec.toml", target=None).data[0].split(2)
    kept = np.random.default_rng(0).random(len(ratings)) >= 0.1
    expected = zip(ratings.users[kept], ratings.items[kept], strict=True)
    assert sorted(map(tuple, rows.X)) == sorted(expected)


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("epochs = 3", "epoch = 3", "unknown field `epoch`"),
        ("epochs = 3", 'epochs = "3"', "$.epochs"),
        ("epochs = 3", "epochs = ", "line 3"),
        ("generate", "generat", "data set 1: Object contains unknown field `generat`"),
        ("users", "usres", "`usres`"),
        ("generate = {", 'file = "x"\ngenerate = {', "exactly one of"),
        ('"small"', '"small"\nkind = "images"', "'ratings'"),
        ("settings", "setings", "`setings`"),
        ("rank", "rnak", "'rnak'"),
        ("solver__step", "solver__stpe", "'stpe'"),
        ('"ours"', '"ours"\nmethod = "Matrix"', "'MatrixFactorization', "),
        ('"ours"', '"ours"\nmethod = "MatrixFactorization.paper"', "no preset 'paper'"),
        ('"ours"', '"ours"\nmethod = "absent:fit"', "cannot find absent:fit"),
        ('name = "ours"', "", "contender 1: Object missing required field `name`"),
        ('"small"', '"small"\nclip = "no"', "$.clip"),
        ('"small"', '"small"\nkind = "builtins:dict"', "must return a data set"),
        ('"ours"', '"ours"\n[[contenders]]\nname = "ours"', "given twice"),
    ],
)
def test_a_mistake_is_named(capsys, right, wrong, named):
    assert bench(SPEC.replace(right, wrong), "-o", "out.json") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("hamsi: error: spec.toml: ")
    assert named in line
    assert not Path("out.json").exists()


@pytest.mark.parametrize(
    "arguments",
    [["-o", "spec.toml", "--no-resume"], ["--html", "spec.toml"], ["-o", "x", "--html", "./x"]],
)
def test_no_output_replaces_an_input_or_another_output(capsys, arguments):
    assert bench(SPEC, *arguments) == 1
    assert "it is also" in capsys.readouterr().err
    assert Path("spec.toml").read_text() == SPEC
