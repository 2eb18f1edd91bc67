"""Checkpoints: everything that a fit needs in order to go on as if it had never stopped.

Process 0 writes the file that the caller names. Each other process first writes a file of its own,
into whichever of two slots the last checkpoint does not use. So process 0's one rename moves all of
them to the new checkpoint at once.
"""

import json
import os
import secrets
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from hamsi._checks import check_count, check_number
from hamsi._native.threads import MAX_JOBS
from hamsi._types import PathLike
from hamsi.data.digest import digest
from hamsi.data.splits import STREAM
from hamsi.distributed import ProcessGroup
from hamsi.io import model_files
from hamsi.io.atomic import check_writable
from hamsi.io.contents import Contents, from_json
from hamsi.training.hold_out import Rows, Split
from hamsi.training.loop import Loop, LoopState

KIND = "checkpoint"

Slot = Literal["a", "b"]


@dataclass(frozen=True)
class Checkpoint:
    """Where a fit saves its state, and goes on from if the file is already there.

    Attributes:
        path: The file. Any further process k keeps `path.k-a` and `path.k-b` beside it.
        every: The seconds between saves, which come at the end of an epoch. 0 saves every epoch.
    """

    path: PathLike
    every: float = 60.0

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise TypeError(f"a checkpoint is a file's path or a Checkpoint, not {self.path!r}")
        check_number("every", self.every)

    def stream(self) -> int:
        """Return the stream of random numbers for a split that is drawn before `fit` is called."""
        if not Path(self.path).exists():
            return STREAM
        heading = model_files.read(self.path, KIND).facts.get("heading", {})
        return _stream(from_json(Heading, heading).first_version)


@dataclass(frozen=True)
class Heading:
    """What a fit must know of a checkpoint before it is set up.

    Attributes:
        settings: What must be the same for the fit to go on, by a name that an error can use.
        seed, parts: Chosen anew by each fit unless they are set, so a resumed one adopts these.
        slot, token: Where the other processes' files are, and what they have in common.
        first_version: The format's version when the fit began. A fit that began under version 1
            goes on drawing its held-out rows and hashing its data as that version did.
    """

    settings: dict[str, object]
    seed: int
    parts: Annotated[int, Meta(ge=1, le=MAX_JOBS)]
    slot: Slot
    token: str
    first_version: int = model_files.VERSION

    def __post_init__(self) -> None:
        check_count("seed", self.seed, 0, 2**64 - 1)


class CheckpointFiles:
    """One fit's checkpoints. It reads the last one, if any, and refuses other settings at once.

    Attributes:
        heading: The last checkpoint's.
        resumed_after: The epoch that `attach` went on from, if any.
    """

    def __init__(
        self, checkpoint: Checkpoint | PathLike, settings: Mapping[str, object], group: ProcessGroup
    ) -> None:
        if not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint(checkpoint)
        self._path, self._every, self._group = Path(checkpoint.path), checkpoint.every, group
        self._settings = json.loads(model_files.as_json(settings))
        self._saved_at = time.perf_counter()
        self._inputs: dict[str, str] = {}
        self._stored: Contents | None = None
        self.heading: Heading | None = None
        self.resumed_after: int | None = None
        for path in {self._own_path("a"), self._own_path("b")}:
            check_writable(path)
        if group.is_root and self._path.exists():
            self._stored = model_files.read(self._path, KIND)
            with self._reading():
                self.heading = from_json(Heading, self._stored.facts["heading"])
        self.heading = group.broadcast(self.heading)
        if self.heading is None:
            return
        for name in self._settings | self.heading.settings:
            then, now = self.heading.settings.get(name), self._settings.get(name)
            if then != now:
                raise self._refusal(f"its {name} was {then!r}, not {now!r}")
        if not group.is_root:
            own = self._own_path(self.heading.slot)
            if not own.exists():
                raise self._refusal(f"process {group.rank} cannot find its part, {own}")
            self._stored = model_files.read(own, KIND)

    @property
    def stream(self) -> int:
        """The stream of random numbers that the fit draws its held-out rows from."""
        return _stream(self.heading.first_version if self.heading else model_files.VERSION)

    def bind(self, split: Split[Rows]) -> None:
        """Tie the checkpoints to this data, so that a fit on any other data cannot resume them."""
        parts = [part.arrays() for part in (split.training, split.validation) if part is not None]
        if self.heading and self.heading.first_version == 1:
            import joblib

            self._inputs["data"] = joblib.hash(parts, "sha1")
        else:
            arrays: list[object] = [array for part in parts for array in part]
            self._inputs["data"] = digest(
                [[getattr(array, "shape", None) for array in arrays], *arrays]
            )

    def attach(self, loop: Loop, inputs: Mapping[str, str], seed: int, parts: int) -> None:
        """Put the loop where the last checkpoint left it, and have it save from now on.

        `inputs` describe what else the fit starts from, each under a name for errors.
        """
        if not (hasattr(loop.run, "state") and hasattr(loop.run, "restore")):
            raise TypeError("a checkpoint needs a solver whose runs have state() and restore()")
        self._inputs |= inputs
        stored, self._stored = self._stored, None
        if stored is not None and self.heading is not None:
            self._resume(loop, stored, self.heading)
        self.heading = self.heading or Heading(self._settings, seed, parts, "b", "")
        loop.on_epoch = self._save_if_due

    def _resume(self, loop: Loop, stored: Contents, heading: Heading) -> None:
        with self._reading():
            token, inputs = stored.facts["heading"]["token"], dict(stored.facts["inputs"])
        if token != heading.token:
            raise self._refusal(f"{self._own_path(heading.slot)} belongs to another checkpoint")
        for name, expected in self._inputs.items():
            if inputs.get(name) != expected:
                raise self._refusal(f"it was made with other {name}")
        with self._reading():
            state = from_json(LoopState, stored.facts["state"])
            loop.restore(state, stored.arrays)
        self.resumed_after = state.history[-1].epoch

    def _save_if_due(self, loop: Loop, last: bool) -> None:
        if last or self._group.any(time.perf_counter() - self._saved_at >= self._every):
            self._save(loop)

    def _save(self, loop: Loop) -> None:
        assert self.heading is not None
        group = self._group
        slot: Slot = "a" if self.heading.slot == "b" else "b"
        token = group.broadcast(secrets.token_hex(8))
        heading = replace(self.heading, slot=slot, token=token)
        state, arrays = loop.state()
        facts = {"heading": asdict(heading), "inputs": self._inputs, "state": asdict(state)}

        def first_failure(own_turn: bool) -> str:
            own = self._write(slot, Contents(facts, arrays)) if own_turn else ""
            return group.first(own)

        # A full disk should not cost the fit, which may well finish without another checkpoint.
        if failure := first_failure(not group.is_root) or first_failure(group.is_root):
            warnings.warn(f"{failure}; any earlier one still stands", RuntimeWarning, stacklevel=1)
        else:
            self.heading = heading
        self._saved_at = time.perf_counter()

    def _write(self, slot: Slot, contents: Contents) -> str:
        """Write this process's file, and return what went wrong, if anything."""
        path = self._own_path(slot)
        try:
            model_files.write(path, contents, KIND)
        except OSError as error:
            return f"cannot save the checkpoint {path} ({error.strerror or error})"
        return ""

    def _own_path(self, slot: Slot) -> Path:
        rank = self._group.rank
        return self._path.with_name(f"{self._path.name}.{rank}-{slot}") if rank else self._path

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"cannot resume from {self._path}: {reason}. To start afresh, delete it or name "
            "another file"
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            raise self._refusal(f"it lacks {error}") from None
        except (ValueError, TypeError, LookupError) as error:
            raise self._refusal(f"it is not consistent ({error})") from None


def _stream(first_version: int) -> int:
    return 0 if first_version == 1 else STREAM
