"""Holds rows out of a fit, and keeps the rows that a model has learned from out of its tests."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from hamsi._types import Array, Data, Indices, Mask
from hamsi.data.examples import Examples
from hamsi.data.ratings import Ratings
from hamsi.data.splits import Fraction
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup

Rows = TypeVar("Rows", Ratings, Examples)
Roles = NDArray[np.int8]

# A warm start may find few new rows to hold out. Fewer than this would choose an epoch by chance.
FEWEST_AFTER_WARM_START = 30
NO_RECORD = (
    "this model has no complete record of the data that it has learned from, so it cannot check "
    "that the held-out data is new to it"
)


class Role(IntEnum):
    """The part that a row has played in a model's fits. A lower role has taught the model more."""

    TRAINING = 0
    VALIDATION = 1  # It helped to choose the epoch, so it can validate again, but cannot test.
    TEST = 2  # The model was told of it, but learned nothing from it.
    NEW = 3


class TooFewRowsError(ValueError):
    """The data is too small for the part that was to be held out of it."""


class Splitter(Protocol):
    """One of scikit-learn's cross-validation splitters."""

    def get_n_splits(self) -> int:
        """Return the number of splits."""

    def split(self, X: Data, y: Array) -> Iterator[tuple[Indices, Indices]]:
        """Yield the training and held-out row numbers of each split."""


@dataclass(frozen=True)
class Given:
    """Validation data that the caller gave apart. It is None in a process that was given none."""

    data: Data


@dataclass(frozen=True)
class Selection:
    """The numbers of the rows to train on and to hold out, and how they were chosen, in words."""

    training: Indices
    held_out: Indices
    method: str


Request = Fraction | Splitter | Given | None


@dataclass(frozen=True)
class Split(Generic[Rows]):
    """The rows to train on, those to validate on, and a description of the latter."""

    training: Rows
    validation: Rows | None = None
    description: str | None = None

    @classmethod
    def of(
        cls, training: Rows, validation: Rows, method: str, group: ProcessGroup
    ) -> "Split[Rows]":
        """Describe the validation rows by their number and by the `method` that chose them."""
        count = group.total(len(validation))
        return cls(training, validation, f"{count:,} validation {training.noun}, {method}")

    @classmethod
    def given(
        cls, training: Rows, validation: Rows, roles: Roles | None, group: ProcessGroup
    ) -> "Split[Rows]":
        """Take a caller's validation rows, without those that an earlier model has trained on."""
        method = "given by the caller"
        if roles is not None and (trained := group.total(int(np.sum(roles == Role.TRAINING)))):
            if trained == group.total(len(validation)):
                raise _too_few(validation, roles, Role.VALIDATION, group)
            validation = validation[roles != Role.TRAINING]
            method += f", without {trained:,} that the earlier model trained on"
        return cls.of(training, validation, method, group)


def hold_out(
    rows: Rows,
    request: Fraction | Splitter,
    roles: Roles | None = None,
    purpose: Role = Role.VALIDATION,
    group: ProcessGroup = SINGLE_PROCESS,
    adjust: Callable[[Mask], None] = lambda drawn: None,
) -> Selection:
    """Choose the rows to hold out. Every fit and command does that here.

    Args:
        rows: This process's ratings or examples.
        request: A fraction, or a splitter, whose first split is taken.
        roles: For a warm start, the part that each row has played for the earlier model. Rows that
            have taught it more than the `purpose` allows are never held out.
        purpose: Whether the rows are to validate or to test.
        group: The processes that hold the other rows.
        adjust: May take rows out of a fraction's draw, in place.

    Raises:
        TooFewRowsError: If either part would be empty.
    """
    if isinstance(request, Fraction):
        drawn = rows.draw(request) if roles is None else _draw_again(rows, request, roles, purpose)
        adjust(drawn)
        training, held_out = np.flatnonzero(~drawn), np.flatnonzero(drawn)
        method = rows.describe_draw(request)
    else:
        training = held_out = np.arange(0)
        if len(rows):
            training, held_out = next(request.split(*rows.splitter_arguments()))
        if roles is not None:
            learned = roles[held_out] < purpose
            training, held_out = np.append(training, held_out[learned]), held_out[~learned]
        method = f" by {type(request).__name__}"

    weighted = held_out if rows.weights is None else held_out[rows.weights[held_out] > 0]
    fewest = request.fewest if isinstance(request, Fraction) else 1
    if roles is not None and isinstance(request, Fraction):
        wanted = int(request.size * group.total(len(rows)))
        fewest = max(fewest, min(wanted // 4, FEWEST_AFTER_WARM_START))
    if group.total(len(weighted)) < fewest or not group.any(len(training)):
        raise _too_few(rows, roles, purpose, group)
    return Selection(training, held_out, f"held out of the training data{method}")


def _too_few(rows: Rows, roles: Roles | None, purpose: Role, group: ProcessGroup) -> ValueError:
    use = "validation" if purpose is Role.VALIDATION else "a test"
    given = f"{group.total(len(rows)):,} {rows.noun}"
    if learned := 0 if roles is None else group.total(int(np.sum(roles < purpose))):
        return TooFewRowsError(
            f"the earlier model has learned from {learned:,} of these {given}, which leaves too "
            f"few to hold out for {use}; add new {rows.noun}, or fit without a warm start"
        )
    return TooFewRowsError(f"{given} are too few to hold out any for {use}")


def _draw_again(rows: Rows, fraction: Fraction, roles: Roles, purpose: Role) -> Mask:
    """Keep the rows that were held out before, and draw the fraction from the new rows.

    Drawing afresh from both would shrink the held-out part with every warm start.
    """
    if fraction.by == "time":
        return rows.draw(fraction, among=roles >= purpose)
    kept = roles == purpose
    earlier_size = int(kept.sum()) / max(1, int(np.sum(roles < Role.NEW)))
    if (
        earlier_size > 1.5 * fraction.size
    ):  # The caller asks for less, and this is no sampling noise.
        smaller = replace(fraction, size=fraction.size / earlier_size, by="random")
        kept = rows.draw(smaller, among=kept)
    drawn: Mask = kept | rows.draw(fraction, among=roles > purpose)
    return drawn


def without_learned(rows: Rows, roles: Roles, *, is_complete: bool) -> tuple[Rows, dict[str, str]]:
    """Leave out of a test the rows that a model has learned from, and refuse if none remain.

    Returns:
        The other rows, and notes for the report on what was left out or could not be checked.
    """
    fresh = roles >= Role.TEST
    left_out = len(rows) - int(np.count_nonzero(fresh))
    if left_out == len(rows):
        role = "training" if (roles == Role.TRAINING).any() else "validation"
        raise ValueError(
            f"this is the {role} data: the model has learned from all of these {rows.noun}, so "
            "they cannot test it; give data that had no part in the fit"
        )
    notes = {} if is_complete else {"Unchecked": NO_RECORD}
    if left_out == 0:
        return rows, notes
    notes["Left out"] = (
        f"{left_out:,} of the test {rows.noun}, which equal ones that the model has learned from"
    )
    return rows[fresh], notes
