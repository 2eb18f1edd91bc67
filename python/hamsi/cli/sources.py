"""Where the data of `hamsi fit` comes from, and which process reads what."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hamsi.data.examples import Examples
from hamsi.data.splits import STREAM, Fraction, Method
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.hold_out import Role, Roles, hold_out

HeldOut = Path | float | None  # Held-out data is a file, a fraction of DATA, or nothing.


class Files(Protocol):
    """A reader of ratings or of labelled rows, which makes later files match the first."""

    def read_training(self, path: Path, readers: ProcessGroup) -> Any:
        """Read the training file, or this process's own one."""

    def read(self, path: Path) -> Any:
        """Read a file of held-out data."""


@dataclass(frozen=True)
class Parts:
    """A process's arguments for `fit` and `evaluate`, and a description of the training data."""

    training: Any
    validation: Any
    test: Any
    description: str


def as_held_out(option: str, text: str | None) -> HeldOut:
    """Read an option's value as a fraction if it is a number, and else as a file's name."""
    if text is None:
        return None
    try:
        fraction = float(text)
    except ValueError:
        return Path(text)
    if not 0 < fraction < 1:
        raise ValueError(f"{option} must be a file, or a fraction between 0 and 1, not {text}")
    return fraction


@dataclass(frozen=True)
class Sources:
    """The files and fractions that a command names. Process 0 alone has the held-out files.

    Attributes:
        seed, by: They decide which rows a fraction holds out.
        checkpoint: A fit that resumes from it must hold out the same rows as before.
    """

    data: Path
    validation: HeldOut
    test: HeldOut
    seed: int
    by: Method
    checkpoint: Checkpoint | None
    group: ProcessGroup

    @property
    def files(self) -> list[Path]:
        """The files that any of the processes reads."""
        shards = map(self._shard, range(self.group.size)) if self._is_sharded else ()
        named = (self.data, self.validation, self.test)
        return [*(each for each in named if isinstance(each, Path)), *shards]

    def read(self, files: Files, roles: Callable[[Any], Roles] | None) -> Parts:
        """Return this process's data. For a warm start, `roles` is the earlier model's method."""
        training = test = None
        if self._is_sharded:
            training = self._read_shard(files)
            description = (
                f"{self.group.total(len(training)):,} {training.noun} from {self.group.size} files"
            )
        elif self.group.is_root:
            training = files.read_training(self.data, SINGLE_PROCESS)
            description = training.describe()
        else:
            description = ""
        validation: Any = self.validation
        if isinstance(validation, Path):
            validation = files.read(validation) if self.group.is_root else None
        if self.group.is_root and isinstance(self.test, Path):
            test = files.read(self.test)
        elif training is not None and isinstance(self.test, float):
            stream = self.checkpoint.stream() if self.checkpoint else STREAM
            fraction = Fraction(self.test, self.seed, self.by, stream=stream)
            chosen = hold_out(training, fraction, roles(training) if roles else None, Role.TEST)
            training, test = training[chosen.training], training[chosen.held_out]
        if not self._is_sharded:
            training = self.group.scatter(
                partial(self._part, training) if self.group.is_root else None
            )
            if isinstance(validation, float) and not isinstance(training, Examples):
                # The same seed again would draw the same hashes, and the test has all the low ones.
                validation = Fraction(validation, self.seed ^ 1, self.by)
        return Parts(training, validation, test, description)

    @property
    def _is_sharded(self) -> bool:
        return self.group is not SINGLE_PROCESS and "{rank" in str(self.data)

    def _shard(self, rank: int) -> Path:
        try:
            return Path(str(self.data).format(rank=rank))
        except (ValueError, LookupError, AttributeError, TypeError):
            raise ValueError(f"write {{rank}} or {{rank:05d}} in {self.data}") from None

    def _read_shard(self, files: Files) -> Any:
        if isinstance(self.test, float):
            raise ValueError("with a file for each process, --test must be a file")
        if (unread := self._shard(self.group.size)).exists():
            raise ValueError(f"no process would read {unread}; start one for each file")
        return files.read_training(self._shard(self.group.rank), self.group)

    def _part(self, whole: Any, rank: int) -> Any:
        """Return a process's stretch of a table. Ratings stay whole, since `fit` sends them."""
        count, size = len(whole), self.group.size
        if size == 1 or not isinstance(whole, Examples):
            return None if rank else whole
        if whole.schema.categorical is not None and count < size:
            raise ValueError(f"a table of {count} rows is too small for {size} processes")
        return whole[np.arange(rank * count // size, (rank + 1) * count // size)]
