"""Imports and includes point only down the table of layers in docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE, CORE = ROOT / "python" / "hamsi", ROOT / "cpp"


def depths_under(folder):
    """The table's row for each of a folder's parts, counted from the top."""
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    places = re.findall(rf"^\|[^|]+\| (`{folder}/[^|]+)\|", page.partition("\n## ")[0], re.M)
    return {
        Path(name).stem: depth
        for depth, place in enumerate(places)
        for name in re.findall("`(.+?)`", place)
    }


def imported_names(path):
    """Every dotted name that a file imports, within functions too."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def includes(folder):
    """Each file under a folder of the core, with each of our headers that it includes."""
    for path in folder.rglob("*.[ch]pp"):
        for header in re.findall('^#include "(.+)"', path.read_text("utf-8"), re.M):
            yield path.relative_to(CORE), Path(header)


def test_python_imports_point_only_down():
    depths = depths_under("python/hamsi")
    upward = []
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]:
        own = depths[Path(path.relative_to(PACKAGE).parts[0]).stem]
        for name in imported_names(path):
            top, part, *_ = *name.split("."), "__init__"
            if top == "hamsi" and depths.get(part, depths["__init__"]) < own:
                upward.append(f"{path} imports {name}")
    assert upward == []


def test_python_imports_form_no_cycle():
    def name_of(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        )

    paths = {name_of(path): path for path in PACKAGE.rglob("*.py")}
    needs = {
        module: {
            name if name in paths else name.rpartition(".")[0] for name in imported_names(path)
        }
        & paths.keys() - {module}
        for module, path in paths.items()
    }
    assert "hamsi.training.loop" in needs["hamsi.training.train"]
    TopologicalSorter(needs).prepare()  # It raises an error that lists any cycle.


def test_includes_point_only_down():
    depths = depths_under("cpp")
    steps = {
        (path, header): depths[header.parts[0]] - depths[path.parts[0]]
        for path, header in includes(CORE)
    }
    assert max(steps.values()) > 0
    assert [pair for pair, step in steps.items() if step < 0] == []


def test_the_general_solvers_know_no_model():
    folders = {header.parent.as_posix() for _, header in includes(CORE / "solvers")}
    assert folders == {"solvers", "objectives", "support"}
