import os
import subprocess
import sys
from pathlib import Path

import pytest

from hamsi._native import LEVEL, available_levels


def run_at(level, *arguments):
    environment = {**os.environ, "HAMSI_ISA": level}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("level", [level for level in available_levels() if level != LEVEL])
def test_the_kernels_pass_at_every_other_level(level):
    assert f"instruction set  {level} " in run_at(level, "-m", "hamsi", "info").stdout
    result = run_at(level, "-m", "pytest", "-qx", Path(__file__).parent / "core")
    assert result.returncode == 0, result.stdout


def test_an_unknown_level_is_refused_with_the_choices():
    result = run_at("avx9000", "-m", "hamsi", "info")
    assert result.returncode == 1
    assert (
        f"HAMSI_ISA is 'avx9000', but this machine offers {available_levels()[0]}" in result.stderr
    )


def test_an_older_cpu_gets_a_level_that_it_runs():
    older_cpu = (
        "import sys, types; probe = types.ModuleType('cpu');"
        f"probe.supported_levels = lambda: [{available_levels()[0]!r}];"
        "sys.modules['hamsi._native.cpu'] = probe; import hamsi._native as n; print(n.LEVEL)"
    )
    assert run_at("", "-c", older_cpu).stdout.strip() == available_levels()[0]


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    script = "import sys, hamsi.cli; print({'sklearn', 'matplotlib', 'duckdb'} & set(sys.modules))"
    assert run_at(LEVEL, "-c", script).stdout.strip() == "set()"
