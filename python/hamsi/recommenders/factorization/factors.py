"""The parameters of a fitted factorization, in the ratings' units."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi.data.growing import GrowingArray, GrowingVocabulary
from hamsi.data.ids import Codes, Vocabulary
from hamsi.recommenders.factorization.seen import Seen

Floats = NDArray[np.float32]


class Side:
    """The users or the items: a row of factors and a bias for each id."""

    def __init__(self, vocabulary: Vocabulary, factors: Floats, biases: Floats) -> None:
        self.vocabulary = GrowingVocabulary(vocabulary)
        self._factors = GrowingArray(factors)
        self._biases = GrowingArray(biases)

    def __len__(self) -> int:
        return len(self.vocabulary)

    def __reduce__(self) -> tuple[type["Side"], tuple[Vocabulary, Floats, Floats]]:
        return Side, (self.vocabulary, self.factors, self.biases)

    @property
    def factors(self) -> Floats:
        """The rows of factors, read-only."""
        return self._factors.rows

    @property
    def biases(self) -> Floats:
        """The biases, read-only."""
        return self._biases.rows

    def rows(self, codes: Codes, unknown_bias: float = 0) -> tuple[Floats, Floats]:
        """A copy of some factors and biases. An unknown code's factors are zero."""
        factors, biases = (
            self.factors.take(codes, 0, mode="clip"),
            self.biases.take(codes, mode="clip"),
        )
        unknown = codes >= len(self)
        factors[unknown], biases[unknown] = 0, unknown_bias
        return factors, biases

    def append(self, ids: NDArray[Any], factors: Floats, biases: Floats) -> None:
        """Add rows for new ids."""
        self._factors.append(factors)
        self._biases.append(biases)
        self.vocabulary.append(ids)

    def replace(self, codes: Codes, factors: Floats, biases: Floats) -> None:
        """Overwrite some rows."""
        self._factors.replace(codes, factors)
        self._biases.replace(codes, biases)


@dataclass(frozen=True)
class FitFacts:
    """What a fit knew of its ratings and its objective, for the work that comes after it.

    Attributes:
        offset, scale: A rating r was standardized as `(r - offset) / scale`.
        per_row, per_rating, bias: The penalty's coefficients.
    """

    offset: float
    scale: float
    mean: float
    lowest: float
    highest: float
    mean_weight: float
    has_biases: bool
    per_row: float
    per_rating: float
    bias: float

    @property
    def unknown_bias(self) -> float:
        """What an unknown id adds to a prediction. Without biases, the factors carry the mean."""
        return 0 if self.has_biases else self.mean


@dataclass(eq=False)
class Factors:
    """A rating is predicted as offset + user bias + item bias + user factors . item factors.

    Attributes:
        item_counts: How many ratings each item had when it joined the model.
        seen: The items that each user has rated, unless they were left out of a model file.
        lock: Held while rows are read or changed, since `fold_in` may run on another thread.
        catalogs: The items as laid out for recent searches.
    """

    users: Side
    items: Side
    facts: FitFacts
    item_counts: NDArray[np.int64]
    seen: Seen | None
    lock: threading.RLock = field(default_factory=threading.RLock, init=False)
    catalogs: dict[object, core.Catalog] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[type["Factors"], tuple[Any, ...]]:
        with self.lock:
            users, items = (
                Side(Vocabulary(side.vocabulary.ids), side.factors.copy(), side.biases.copy())
                for side in (self.users, self.items)
            )
            seen = self.seen and Seen.from_counts(*self.seen.compact())
            return Factors, (users, items, self.facts, self.item_counts, seen)

    def find(self, users: Any, items: Any, team: core.Team) -> tuple[Codes, Codes]:
        """The codes of two columns of ids."""
        user_codes = self.users.vocabulary.find(users, "user", team)
        item_codes = self.items.vocabulary.find(items, "item", team)
        if len(user_codes) != len(item_codes):
            raise ValueError(f"there are {len(user_codes)} users but {len(item_codes)} items")
        return user_codes, item_codes

    def predict(self, users: Codes, items: Codes, team: core.Team, *, clip: bool = True) -> Floats:
        """Predictions for pairs of codes."""
        model = core.FactorModel(
            self.users.factors,
            self.users.biases,
            self.items.factors,
            self.items.biases,
            self.facts.offset,
        )
        predictions = model.predict(users, items, team)
        if bias := self.facts.unknown_bias:
            predictions[(users >= len(self.users)) | (items >= len(self.items))] += bias
        if clip:
            predictions.clip(self.facts.lowest, self.facts.highest, out=predictions)
        return predictions
