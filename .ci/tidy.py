"""Runs clang-tidy on each C++ source once, as the given build compiled it at its highest level."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path


def main(build: Path) -> int:
    """Print the findings, and return the number of files that have any."""
    entries = json.loads((build / "compile_commands.json").read_text())
    last_entries = {entry["file"]: entry for entry in entries}
    # clang-tidy from PyPI comes without omp.h, so it borrows the compiler's.
    compiler = entries[0]["command"].split()[0]
    headers = subprocess.check_output([compiler, "-print-file-name=include"], text=True).strip()

    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps([*last_entries.values()]))
        command = ["clang-tidy", "--quiet", "-p", database, f"--extra-arg=-idirafter{headers}"]

        def has_findings(source: str) -> bool:
            result = subprocess.run([*command, source], capture_output=True, text=True, check=False)
            print(
                result.stdout + result.stderr if result.returncode else f"tidy: {source}",
                flush=True,
            )
            return result.returncode != 0

        return sum(pool.map(has_findings, last_entries))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
