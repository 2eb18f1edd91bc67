"""The JSON file of results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from hamsi._types import PathLike
from hamsi.experiments.records import Design, Machine, Trial
from hamsi.io.atomic import replacing

FORMAT = "hamsi results"
VERSION = 1


@dataclass(frozen=True)
class _Header:
    format: str
    version: int


@dataclass(frozen=True)
class _Document(_Header):
    design: Design
    machine: Machine
    trials: tuple[Trial, ...]


def write_results(
    path: PathLike, design: Design, machine: Machine, trials: tuple[Trial, ...]
) -> None:
    """Replace the file atomically."""
    document = _Document(FORMAT, VERSION, design, machine, trials)
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(document, enc_hook=_plain_number) + b"\n")


def read_results(path: PathLike) -> tuple[Design, Machine, tuple[Trial, ...]]:
    """What `write_results` wrote."""
    content = Path(path).read_bytes()
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != FORMAT:
            raise msgspec.DecodeError(f"its format is {header.format!r}")
        if header.version != VERSION:
            raise ValueError(
                f"{path} has version {header.version} of the results format, "
                f"but this hamsi reads version {VERSION}"
            )
        document = msgspec.json.decode(content, type=_Document)
        _check_scores(document)
    except msgspec.DecodeError as error:
        raise ValueError(f"{path} is not a file of experiment results: {error}") from None
    return document.design, document.machine, document.trials


def _check_scores(document: _Document) -> None:
    main = {data.name: data.metric().name for data in document.design.data}
    for trial in document.trials:
        if trial.finished and any(main.get(trial.data) not in p.scores for p in trial.checkpoints):
            raise msgspec.DecodeError(f"a trial on {trial.data!r} lacks that data's main metric")


def _plain_number(value: Any) -> Any:
    """Settings may be NumPy's numbers."""
    return value.item()
