import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from hamsi import _native
from hamsi._native import LEVEL, available_levels

LEVELS = ["baseline", "x86-64-v3", "x86-64-v4"]
BUILT = available_levels()
# These match objdump's lines for what the level before lacks. For v3 that is all of AVX, whose
# names start with v, BMI, and what compilers emit of SSE3 and SSE4. For v4 it is the new registers.
FIRST_IN = {
    "x86-64-v3": (
        r":\t(v(?!er[rw])\w+|andn|bextr|bls(i|r|msk)|bzhi|mulx|pdep|pext|rorx|s(ar|hl|hr)x|lzcnt"
        r"|movbe|popcnt|movddup|hadd\w+|pshufb|palignr|pabs.|pmulld|pm(in|ax)(sb|sd|uw|ud)"
        r"|pmov[sz]x..|p?blend\w+|round[sp][sd]|ptest|p(ins|ext)r[bdq]|pcmp(eq|gt)q|insertps) "
    ),
    "x86-64-v4": r"%(zmm|k[0-7]|[xy]mm(1[6-9]|[23]\d))",
}


def folder_of(level):
    return level.replace("-", "_")


def run_at(level, *arguments):
    environment = {**os.environ, "HAMSI_ISA": level}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def load_on_a_cpu_with(supported, *options, first_path=""):
    """Run a process that prints its level, and then the folder of each core that it has loaded."""
    script = f"""
import sys, types
sys.path.insert(0, {str(first_path)!r})
sys.modules["hamsi._native.cpu"] = types.SimpleNamespace(supported_levels=lambda: {supported})
from hamsi._native import LEVEL
print(LEVEL, *(name.split(".")[2] for name in sys.modules if name.endswith(".core")))
"""
    return run_at("", *options, "-c", script)


@pytest.mark.parametrize("level", [level for level in BUILT if level != LEVEL])
def test_the_kernels_pass_at_every_other_level(level):
    assert f"instruction set  {level} " in run_at(level, "-m", "hamsi", "info").stdout
    result = run_at(level, "-m", "pytest", "-qx", Path(__file__).parent / "core")
    assert result.returncode == 0, result.stdout


def test_an_unknown_level_is_refused_with_the_choices():
    result = run_at("avx9000", "-m", "hamsi", "info")
    assert result.returncode == 1
    assert f"HAMSI_ISA is 'avx9000', but this machine offers {BUILT[0]}" in result.stderr


@pytest.mark.parametrize("newest", BUILT)
def test_an_older_cpu_loads_the_best_module_that_it_runs_and_no_other(newest):
    supported = LEVELS[: LEVELS.index(newest) + 1]
    assert load_on_a_cpu_with(supported).stdout.split() == [newest, folder_of(newest)]


@pytest.mark.parametrize(
    ("built", "supported", "expected"),
    [
        (LEVELS, LEVELS[:1], "baseline"),
        (LEVELS, LEVELS[:2], "x86-64-v3"),
        (LEVELS, LEVELS, "x86-64-v4"),
        (["baseline", "x86-64-v4"], LEVELS[:2], "baseline"),
        (["x86-64-v4"], LEVELS[:2], None),
    ],
)
def test_the_level_is_the_best_that_was_built_and_that_the_cpu_runs(
    built, supported, expected, tmp_path
):
    # The loader gets a package of empty modules, so this runs whichever levels were really built.
    package = tmp_path / "hamsi" / "_native"
    for level in built:
        (package / folder_of(level)).mkdir(parents=True)
        (package / folder_of(level) / "core.py").touch()
    (package.parent / "__init__.py").touch()
    shutil.copy(_native.__file__, package)
    result = load_on_a_cpu_with(supported, "-I", "-S", first_path=tmp_path)
    if expected is None:
        assert "built for none of the instruction sets that this CPU has" in result.stderr
    else:
        assert result.stdout.split() == [expected, folder_of(expected)]


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("objdump"), reason="needs x86-64 and objdump"
)
@pytest.mark.parametrize("level", ["probe", *BUILT])
def test_a_module_holds_instructions_of_its_own_level_and_of_no_newer_one(level):
    module = "cpu" if level == "probe" else f"{folder_of(level)}.core"
    path = find_spec(f"hamsi._native.{module}").origin
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", path], text=True)
    found = [name for name, pattern in FIRST_IN.items() if re.search(pattern, listing)]
    assert ["baseline", *found][-1] == ("baseline" if level == "probe" else level)


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    script = "import sys, hamsi.cli; print({'sklearn', 'matplotlib', 'duckdb'} & set(sys.modules))"
    assert run_at(LEVEL, "-c", script).stdout.strip() == "set()"
