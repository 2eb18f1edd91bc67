"""Matrix factorization past one process, and at 200 million ratings.

Usage: HAMSI_DATA=FOLDER python benchmarks/scaling.py [SECTION ...]
docs/benchmarks.md gives the method.
"""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from claims import Claim, Section, show
from rating_sets import rating_set
from shaped_ratings import Shape
from timing import ROUNDS

from hamsi.experiments.machine import this_machine
from hamsi.io.tables import duration

WORKER = Path(__file__).with_name("scaling_worker.py")
MPIEXEC = [str(Path(sys.executable).with_name("mpiexec")), "-n", "2"]
HOSTS = {"hamsi-a": "10.213.0.1", "hamsi-b": "10.213.0.2"}
HUGE = Shape(1_400_000, 80_000, 200_000_000)


def fit(
    folder: Path, launcher: Sequence[str] = (), fits: int = 2, **settings: Any
) -> dict[str, Any]:
    """The figures of the last of some fits in new processes. Two shards in the folder mean MPI.

    A virtual machine may have to fetch the first fit's memory from its host, one page at a time.
    """
    command = [*launcher, sys.executable, WORKER, folder, json.dumps(settings), str(fits)]
    figures: dict[str, Any] = json.loads(subprocess.check_output(command))
    return figures


def write_shards(folder: Path, pairs: Any, values: Any, owners: Any = None) -> Path:
    """One shard, or two if `owners` says which of them has each row."""
    folder.mkdir()
    for rank, rows in enumerate([slice(None)] if owners is None else [~owners, owners]):
        np.savez(
            folder / f"{rank}.npz", pairs=np.ascontiguousarray(pairs[rows]), values=values[rows]
        )
    return folder


@contextmanager
def twenty_million() -> Iterator[tuple[str, dict[str, Path]]]:
    """The set's label, and folders that hold its training ratings whole and split in two ways."""
    data = rating_set("20m")
    rows = data.split(0)
    owners = {
        "whole": None,
        "split by user": rows.X[:, 0] % 2 == 1,
        "split at random": np.arange(len(rows.y)) % 2 == 1,
    }
    with TemporaryDirectory() as scratch:
        yield (
            data.facts.label,
            {
                name: write_shards(Path(scratch, name), rows.X, rows.y, by)
                for name, by in owners.items()
            },
        )


def medians_of(rounds: list[dict[str, Any]]) -> dict[str, float]:
    """The median of each figure."""
    return {name: median(each[name] for each in rounds) for name in rounds[0]}


def processes() -> Iterator[Claim]:
    """A default fit by two processes against one, with one thread each."""
    with twenty_million() as (label, folders):
        rounds = [
            {
                name: fit(folder, () if name == "whole" else MPIEXEC, n_jobs=1, random_state=seed)
                for name, folder in folders.items()
            }
            for seed in range(ROUNDS)
        ]
    figures = {name: medians_of([each[name] for each in rounds]) for name in folders}
    one = figures.pop("whole")
    for name, two in figures.items():
        ratio, share = one["seconds"] / two["seconds"], two["peak"] / one["peak"]
        times = f"{duration(two['seconds'])} against {duration(one['seconds'])}"
        times += f" (first fits {one['first'] / two['first']:.2f}x)"
        passes = f"{two['passes']:.1f} and {one['passes']:.1f} passes"
        yield Claim(
            f"{label}, {name}, time", "1.6x", f"{ratio:.2f}x: {times}, {passes}", ratio >= 1.6
        )
        peaks = f"{share:.0%}: {two['peak'] / 1e6:.0f} MB against {one['peak'] / 1e6:.0f} MB"
        yield Claim(f"{label}, {name}, peak memory of a process", "65%", peaks, share <= 0.65)


@contextmanager
def two_hosts() -> Iterator[None]:
    """Two network namespaces that only a virtual cable joins. It takes root."""
    first, second = HOSTS
    steps = [f"netns add {host}" for host in HOSTS]
    steps.append(f"link add cable netns {first} type veth peer name cable netns {second}")
    for host, address in HOSTS.items():
        steps += [f"-n {host} address add {address}/24 dev cable"]
        steps += [f"-n {host} link set {device} up" for device in ("lo", "cable")]
    try:
        for step in steps:
            if subprocess.run(["ip", *step.split()], check=False).returncode:
                raise OSError(f"`ip {step}` failed")
        yield
    finally:
        for host in HOSTS:
            subprocess.run(["ip", "netns", "delete", host], check=False)


def network() -> Iterator[Claim]:
    """Two processes that talk by TCP, and the bytes that the first one's interface sends."""
    first, second = HOSTS
    on_host = f'exec ip netns exec "$([ $PMI_RANK = 0 ] && echo {first} || echo {second})" "$@"'
    # Otherwise MPICH would find that the two share a machine, and use its memory.
    tcp = "MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=cable"
    launcher = [*MPIEXEC, "env", *shlex.split(tcp), "sh", "-c", on_host, "sh"]

    def fit_and_count(folder: Path, **settings: Any) -> dict[str, Any]:
        counter = ["ip", "netns", "exec", first, "cat", "/sys/class/net/cable/statistics/tx_bytes"]
        before = int(subprocess.check_output(counter))
        figures = fit(folder, launcher, 1, n_jobs=1, **settings)
        return figures | {"sent": int(subprocess.check_output(counter)) - before}

    with twenty_million() as (label, folders), two_hosts():
        folder = folders["split at random"]
        alone, whole = fit(folders["whole"], fits=1, n_jobs=1), fit_and_count(folder)
        measured = f"{duration(whole['seconds'])} against {duration(alone['seconds'])} alone"
        measured += f", {whole['sent'] / 1e6:.0f} MB sent"
        rmse = f"training RMSE {whole['rmse']:.4f} against {alone['rmse']:.4f}"
        yield Claim(
            f"{label}, two hosts",
            "RMSE within 0.002",
            f"{measured}, {rmse}",
            abs(whole["rmse"] - alone["rmse"]) <= 0.002,
        )
        # Each of HAMSI's first two epochs has 9 gradients of an eighth of the ratings.
        for solver, epochs, gradients_a_pass in ("hamsi", (1, 2), 8), ("lbfgs", (2, 22), 1):
            short, long = (
                fit_and_count(folder, solver=solver, max_epochs=n, tol=0) for n in epochs
            )
            sent, gradients = (
                long["sent"] - short["sent"],
                (long["passes"] - short["passes"]) * gradients_a_pass,
            )
            each, items = sent / gradients, 4 * long["items"] * 33
            measured = f"{sent / (epochs[1] - epochs[0]) / 1e6:.2f} MB an epoch"
            measured += f", {each / 1e6:.2f} MB a gradient"
            target = f"within 5% of the items' {items / 1e6:.2f} MB"
            yield Claim(
                f"{label}, {solver}, sent by a process",
                target,
                measured,
                abs(each / items - 1) <= 0.05,
            )


def huge() -> Iterator[Claim]:
    """A default fit of ten times as many ratings, in one process with two threads."""
    with twenty_million() as (label, folders):
        large = write_shards(folders["whole"].with_name("huge"), *HUGE.draw())
        rounds = [[fit(folder, n_jobs=2) for folder in (folders["whole"], large)] for _ in range(3)]
    small, big = (medians_of(list(fits)) for fits in zip(*rounds, strict=True))
    for figure, unit, scale in ("seconds", "ns", 1e9), ("added", "bytes", 1):
        base, found = (scale * each[figure] / each["ratings"] for each in (small, big))
        measured = f"{found / base:.2f}x: {found:.1f} against {base:.1f} {unit} a rating on {label}"
        measured += f" ({big['passes']:.1f} and {small['passes']:.1f} passes)" * (
            figure == "seconds"
        )
        yield Claim(str(HUGE), "at most 1.5x", measured, found <= 1.5 * base)


SECTIONS: dict[str, Section] = {"processes": processes, "network": network, "huge": huge}

if __name__ == "__main__":
    print(this_machine(2))
    sys.exit(show(__doc__, SECTIONS))
