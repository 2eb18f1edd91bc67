import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SECONDS_TO_CALL_IT_A_HANG = 200


@pytest.fixture(scope="session")
def mpiexec():
    """Runs Python in several processes."""
    launcher = shutil.which(
        "mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    assert launcher, 'the extra "test" installs mpiexec'

    def launch(processes, *arguments, meanwhile=lambda job: None, cwd=None):
        command = [launcher, "-n", str(processes), sys.executable, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=cwd, text=True, **pipes) as job:
            try:
                meanwhile(job)
                out, err = job.communicate(timeout=SECONDS_TO_CALL_IT_A_HANG)
            finally:
                job.send_signal(signal.SIGTERM)
        return subprocess.CompletedProcess(command, job.returncode, out, err)

    return launch


@pytest.fixture(scope="session", params=[1, 2, 3], ids=lambda count: f"{count} processes")
def results(request, mpiexec, tmp_path_factory):
    """For a scenario's name, what each process of a real job returned or raised."""
    folder = tmp_path_factory.mktemp("job")
    job = mpiexec(request.param, "-m", "cluster_scenarios", folder, cwd=Path(__file__).parents[1])
    assert job.returncode == 0, job.stderr
    by_rank = [
        pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(request.param)
    ]
    return {name: [each[name] for each in by_rank] for name in by_rank[0]}
