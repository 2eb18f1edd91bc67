"""The docs' examples run, their links lead somewhere, and every public name is documented."""

import inspect
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import hamsi
from hamsi.cli import main
from hamsi.data.synthetic import synthetic_ratings
from hamsi.experiments import Experiment, Status, paper

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^ *```(\w*)(?: title="(.+?)")?\n(.*?)^ *```$', re.DOTALL | re.MULTILINE)
OUTPUT = {"", "text"}
# The one exception: a shell line that installs, tests, fuzzes, benchmarks or starts a cluster job.
NOT_RUN = re.compile(r"\b(pip install|pytest|fuzz|benchmarks/|reproduce 1m|mpiexec|srun)")


def page_name(page):
    return page.name


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def write_rows(path, rows, header=None, delimiter=","):
    lines = [delimiter.join(map(str, row)) for row in rows]
    path.write_text("\n".join([header, *lines] if header else lines) + "\n")


def write_ratings_files(folder):
    ratings = synthetic_ratings(users=120, items=60, ratings=3000)
    rows = list(zip(ratings.users, ratings.items, ratings.values, strict=True))
    write_rows(folder / "ratings.csv", rows[:-100], "user,item,rating")
    write_rows(folder / "today.csv", rows, "user,item,rating")
    write_rows(folder / "export.csv", rows, "Account;SKU;Grade", ";")
    write_rows(folder / "ratings.txt", rows, delimiter=" ")
    write_rows(folder / "pairs.csv", [row[:2] for row in rows[:20]], "user,item")
    return rows


def write_labelled_files(folder):
    rng = np.random.default_rng(0)
    ages, wards = rng.integers(20, 80, 200), rng.integers(1, 4, 200)
    ill = (ages + rng.normal(0, 10, 200) > 50).astype(int)
    patients = list(zip([f"p{row}" for row in range(200)], ages, wards, ill, strict=True))
    write_rows(folder / "patients.csv", patients, "name,age,ward,ill")
    write_rows(folder / "new.csv", [row[:3] for row in patients[:5]], "name,age,ward")
    sparse = [(2 * y - 1, f"{ward}:1", f"4:{age / 50}") for _, age, ward, y in patients]
    write_rows(folder / "a9a", sparse[:150], delimiter=" ")
    write_rows(folder / "a9a.t", sparse[150:], delimiter=" ")


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Works in a folder of the files that the examples name, all small and synthetic."""
    rows = write_ratings_files(tmp_path)
    write_labelled_files(tmp_path)
    shutil.copy(ROOT / "examples" / "adam_race.py", tmp_path)

    def download(edition, *_):
        layout, archive = edition.layout, tmp_path / edition.archive
        ratings = "".join(f"{user}::{item}::{value:g}::0\n" for user, item, value in rows)
        titles = "".join(f"{item}{layout.delimiter}Film {item}\n" for item in range(1, 61))
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr(f"{edition.folder}/{layout.ratings}", ratings)
            files.writestr(f"{edition.folder}/{layout.titles}", titles)
        return archive

    monkeypatch.setattr(hamsi.datasets, "_find", download)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trials(monkeypatch):
    """Every experiment's trials, since an experiment records a failure and does not raise it."""
    found, run, paper_experiment = [], Experiment.run, paper.paper_experiment

    def recording(*arguments, **options):
        results = run(*arguments, **options)
        found.extend(results.trials)
        return results

    def brief(*arguments, **options):
        return paper_experiment(*arguments, **options | {"seconds": 0.05})

    monkeypatch.setattr(Experiment, "run", recording)
    monkeypatch.setattr(paper, "paper_experiment", brief)
    return found


def run_shell(script):
    for line in script.replace("\\\n", " ").splitlines():
        if NOT_RUN.search(line):
            continue
        for command in line.split(" && "):
            match shlex.split(command, comments=True):
                case ["hamsi", *arguments]:
                    assert main(arguments) == 0, command
                case ["python", *arguments]:
                    subprocess.run([sys.executable, *arguments], check=True)
                case _:
                    subprocess.run(command, shell=True, check=True)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=page_name
)
@pytest.mark.usefixtures("readers_folder")
def test_the_examples_run_from_top_to_bottom(page, trials):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, title, code = block.groups()
        if title:
            Path(title).write_text(code, "utf-8")
        elif language == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(3))
            exec(compile(lines_above + code, str(page), "exec"), names)
        elif language == "sh":
            run_shell(code)
        else:
            assert language in OUTPUT, f'give this block a title="FILE", and use the file:\n{code}'
    assert [trial.note for trial in trials if trial.status == Status.FAILED] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_no_example_escapes_as_an_indented_or_oddly_fenced_block(page):
    assert re.findall(r"\n\n {4}.*|```.*", prose(page)) == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    table = prose(PAGES[0]).split("## Pages")[1]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


def has_docstring(thing):
    # Without one, a dataclass gets its signature.
    return bool(thing.__doc__) and not thing.__doc__.startswith(f"{thing.__name__}(")


def undocumented_members(cls):
    """Our methods and properties. One that overrides another may inherit its docstring."""
    kinds = property | cached_property | classmethod | staticmethod
    return {
        name
        for base in cls.__mro__
        if base.__module__.startswith("hamsi.")
        for name, member in vars(base).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, kinds))
        if not inspect.getdoc(getattr(cls, name))
    }


@pytest.mark.parametrize(
    "module",
    [hamsi, hamsi.datasets, hamsi.experiments, hamsi.solvers],
    ids=lambda module: module.__name__,
)
def test_public_names_have_docstrings(module):
    missing = []
    for name in module.__all__:
        thing = getattr(module, name)
        if not has_docstring(thing):
            missing.append(name)
        if inspect.isclass(thing):
            missing += [f"{name}.{member}" for member in undocumented_members(thing)]
    assert missing == []
