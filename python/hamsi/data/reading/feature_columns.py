"""Decides which column of a table is the label, and which are the features."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hamsi.data.columns import listed, locate_column
from hamsi.data.examples import Schema
from hamsi.errors import Setting, SettingError

# These are in order of preference, since "y" is also a coordinate.
_LABEL_NAMES = (r"(class[ _.-]?)?labels?|class|target|outcome", "y")
# pandas and R give these names to the row labels that they write as a first column.
_ROW_LABELS = re.compile(r"|Unnamed: 0|row\.?names")


def is_label_name(name: str) -> bool:
    """Tell whether label columns usually have this name."""
    return any(re.fullmatch(usual, name, re.IGNORECASE) for usual in _LABEL_NAMES)


@dataclass(frozen=True)
class Heading:
    """A table's columns, and what the caller says about them.

    Attributes:
        cells: The header's cells, all empty if there is no header.
        target, ignore: Columns, by name or by position from 0.
    """

    cells: Sequence[str]
    target: str | int | None
    ignore: Sequence[str | int]

    @cached_property
    def names(self) -> list[str]:
        """The columns' names. A column without one is called by its position."""
        return [cell or f"column {position}" for position, cell in enumerate(self.cells)]

    def label(self) -> int:
        """Return the label's column: as chosen, else by its name, or with no header the last."""
        if self.target is not None:
            return locate_column(self.names, self.target)
        kept = self._kept()
        if kept and not any(self.cells):
            return kept[-1]
        for usual in _LABEL_NAMES:
            matches = [i for i in kept if re.fullmatch(usual, self.cells[i], re.IGNORECASE)]
            if len(matches) == 1:
                return matches[0]
            if matches:
                break
        problem = f"cannot tell which of the columns {listed(self.names)} holds the label"
        raise SettingError(problem, "; choose with ", Setting("target", ""))

    def features(self, label: int) -> tuple[list[int], tuple[str, ...] | None]:
        """Return a training file's features, and the names that a model should keep for them."""
        positions = [i for i in self._kept() if i != label]
        if not positions:
            raise ValueError(f"none of its columns {listed(self.names)} is left as a feature")
        # With no header, names are needed only to remember that the features did not come first.
        if not any(self.cells) and positions == list(range(len(self.cells) - 1)):
            return positions, None
        names = tuple(self.named(positions))
        self._refuse_repeats(names)
        return positions, names

    def matching(self, schema: Schema, label: int | None) -> list[int]:
        """Return the columns of a model's features, in its order. `label` is None if not read."""
        if schema.names and (any(self.cells) or set(schema.names) <= set(self.names)):
            return self._by_name(schema.names)
        if label is None and self.target is not None:
            label = self.label()
        kept = [i for i in self._kept() if i != label]
        if label is None and len(kept) == schema.width + 1:
            if schema.names is not None:
                problem = "it has no header, so say which column is the label with "
                raise SettingError(problem, Setting("target", ""))
            kept.remove(self.label())
        if len(kept) != schema.width:
            raise ValueError(f"it has {len(kept):,} features, but the model has {schema.width:,}")
        return kept

    def named(self, choices: Sequence[str | int]) -> list[str]:
        """Return the names of some columns that were chosen by name or by position."""
        return [self.names[locate_column(self.names, choice)] for choice in choices]

    def _by_name(self, names: Sequence[str]) -> list[int]:
        places = {name: position for position, name in enumerate(self.names)}
        if missing := [name for name in names if name not in places]:
            raise ValueError(f"it lacks the model's columns {listed(missing)}")
        self._refuse_repeats(names)
        return [places[name] for name in names]

    def _kept(self) -> list[int]:
        dropped = {locate_column(self.names, choice) for choice in self.ignore}
        if any(self.cells) and _ROW_LABELS.fullmatch(self.cells[0]):
            dropped.add(0)
        return [i for i in range(len(self.cells)) if i not in dropped]

    def _refuse_repeats(self, names: Sequence[str]) -> None:
        counts = Counter(self.names)
        if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
            raise ValueError(f"features are found by name, but {listed(repeated)} repeat")
