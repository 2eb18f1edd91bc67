"""The parameters of a model that predicts ratings: factors and biases, in the ratings' units."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from hamsi._native import core
from hamsi._types import Codes, Floats, Vector
from hamsi.data.growing import GrowingArray
from hamsi.io.contents import Contents, expect, from_json

MAX_RANK = 1024
_LARGEST = float(np.finfo(np.float32).max)
_SMALLEST = 1e-100  # It is below any mean of 32-bit numbers, and still safe to square.

FactorRows = tuple[Floats, Floats]  # They are some rows of factors, and the bias of each.


class Side:
    """The users or the items: a row of factors and a bias for each code."""

    def __init__(self, factors: Vector, biases: Vector) -> None:
        self._factors = GrowingArray(np.ascontiguousarray(factors, np.float32))
        self._biases = GrowingArray(np.ascontiguousarray(biases, np.float32))

    def __len__(self) -> int:
        return len(self.biases)

    @property
    def factors(self) -> Floats:
        """The rows of factors, read-only."""
        return self._factors.rows

    @property
    def biases(self) -> Floats:
        """The biases, read-only."""
        return self._biases.rows

    def rows(self, codes: Codes, unknown_bias: float = 0) -> FactorRows:
        """Return a copy of some factors and biases. An unknown code's factors are zero."""
        factors = self.factors.take(codes, 0, mode="clip")
        biases, unknown = self.biases.take(codes, mode="clip"), codes >= len(self)
        factors[unknown], biases[unknown] = 0, unknown_bias
        return factors, biases

    def put(self, codes: Codes, factors: Floats, biases: Floats) -> None:
        """Overwrite some rows. Codes past the end come in order, and add rows."""
        is_new = codes >= len(self)
        new_count = np.count_nonzero(is_new)
        for array, rows in (self._factors, factors), (self._biases, biases):
            if new_count > 0:
                array.append(rows[is_new])
            if new_count < len(codes):
                array.replace(codes, rows)


@dataclass(frozen=True)
class FitFacts:
    """What a fit knew of its ratings and its objective, which predictions and fold-ins need.

    Attributes:
        offset, scale: A rating r was standardized as `(r - offset) / scale`.
        mean, lowest, highest, mean_weight: Of the training ratings.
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


@dataclass(frozen=True, eq=False)
class Factors:
    """A rating is predicted as offset + user bias + item bias + user factors . item factors."""

    users: Side
    items: Side
    facts: FitFacts

    def predict(self, users: Codes, items: Codes, team: core.Team, *, clip: bool = True) -> Floats:
        """Return the predictions for pairs of codes."""
        sides = self.users.factors, self.users.biases, self.items.factors, self.items.biases
        predictions = core.FactorModel(*sides, self.facts.offset).predict(users, items, team)
        if bias := self.facts.unknown_bias:
            predictions[(users >= len(self.users)) | (items >= len(self.items))] += bias
        if clip:
            predictions.clip(self.facts.lowest, self.facts.highest, out=predictions)
        return predictions

    def store(self, contents: Contents) -> None:
        """Add a copy of the parameters to a file's contents."""
        contents.facts |= asdict(self.facts)
        for name, side in ("user", self.users), ("item", self.items):
            contents.arrays[f"{name}_factors"] = side.factors.copy()
            contents.arrays[f"{name}_biases"] = side.biases.copy()

    @classmethod
    def restore(cls, contents: Contents, users: int, items: int) -> Self:
        """Build the parameters that a file holds for so many users and items, and check them."""
        facts = from_json(FitFacts, contents.facts)
        for name, value in asdict(facts).items():
            expect(abs(value) <= _LARGEST, f"its {name} is {value}, not a finite 32-bit number")
        expect(facts.lowest <= facts.highest, "its lowest rating is above its highest")
        expect(
            min(facts.scale, facts.mean_weight) > _SMALLEST, "its scale or mean weight is too small"
        )
        expect(min(facts.per_row, facts.per_rating, facts.bias) >= 0, "its penalty is negative")
        rank = contents.array("user_factors", np.float32, (None, None)).shape[1]
        expect(rank > 0, "it has no user factors")
        expect(rank <= MAX_RANK, f"its rank is {rank:,}, and the limit is {MAX_RANK:,}")

        def side(name: str, count: int) -> Side:
            factors = contents.array(f"{name}_factors", np.float32, (count, rank))
            return Side(factors, contents.array(f"{name}_biases", np.float32, (count,)))

        return cls(side("user", users), side("item", items), facts)
