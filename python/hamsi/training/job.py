"""The circumstances of one fit: its seed, threads, processes, callbacks and checkpoints."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np

from hamsi._checks import check_count
from hamsi._native import LEVEL, core
from hamsi._types import PathLike
from hamsi._version import __version__
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup
from hamsi.training.checkpoints import Checkpoint, CheckpointFiles
from hamsi.training.history import Record
from hamsi.training.settings import encode_setting, settings_of

Seed: TypeAlias = "int | np.random.RandomState | None"  # Only some fits load `np.random`.


@dataclass(frozen=True, kw_only=True)
class EpochEnd(Record):
    """What a callback receives: an epoch's record, and `model()` for a copy as it now stands.

    The clock is stopped during callbacks. `model` works only until the callback returns.
    """

    model: Callable[[], Any] = field(repr=False)


Callback = Callable[[EpochEnd], bool | None]
Callbacks = Callback | Iterable[Callback] | None


@dataclass(frozen=True)
class Job:
    """What one call of `fit` has to work with, beside its data and the estimator's settings."""

    seed: int
    team: core.Team
    cluster: ProcessGroup
    callbacks: Sequence[Callback]
    checkpoints: CheckpointFiles | None
    began: float

    @classmethod
    def of(
        cls,
        estimator: Any,
        cluster: ProcessGroup = SINGLE_PROCESS,
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        outer_settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """Settle what the estimator leaves open, in the same way in every process.

        `outer_settings` are those of an estimator that wraps this one.
        """
        began = time.perf_counter()
        seed = cluster.broadcast(_draw_seed(estimator.random_state))
        team = cluster.team(estimator.n_jobs)
        settings = partial(_binding_settings, estimator, outer_settings or {}, cluster)
        if cluster.size > 1:
            use = {"number of threads": team.parts, "use of a checkpoint": checkpoint is not None}
            _agree_on({"version of hamsi": __version__} | settings() | use, cluster)
        files = None
        if checkpoint is not None:
            wanted = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
            files = CheckpointFiles(wanted, settings(), cluster)
            if files.heading is not None:
                seed, team = files.heading.seed, cluster.team(files.heading.parts)
        listed = [callbacks] if callable(callbacks) else list(callbacks or ())
        return cls(seed, team, cluster, listed, files, began)


def _draw_seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return check_count("random_state", random_state, 0, 2**64 - 1)
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))


def _agree_on(settings: dict[str, Any], cluster: ProcessGroup) -> None:
    leaders = cluster.broadcast(settings)
    if cluster.any(settings != leaders):
        for name in leaders:
            cluster.agree(f"their {name}", repr(settings.get(name)))


def _binding_settings(
    estimator: Any, outer: Mapping[str, Any], cluster: ProcessGroup
) -> dict[str, Any]:
    """Those on which the path of a fit depends."""
    settings = {**settings_of(estimator), **outer}
    return {
        "estimator": type(estimator).__name__,
        "number of processes": cluster.size,
        "instruction set (HAMSI_ISA)": LEVEL,
        **{
            name: encode_setting(value)
            for name, value in settings.items()
            if name not in ("time_limit", "verbose")
        },
    }
