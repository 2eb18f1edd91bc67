"""How a solver wants an objective's terms dealt into subsets."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from hamsi._checks import check_choice, check_count

Scheme = Literal["hogwild", "color", "color-b", "strata", "strata-b"]
Subsets = int | Literal["auto"] | None

SCHEMES: tuple[Scheme, ...] = get_args(Scheme)
MAX_SUBSETS = 1024


@dataclass(frozen=True)
class Partition:
    """A number of subsets, and the scheme by which threads share each one."""

    subsets: Subsets
    scheme: Scheme

    def __post_init__(self) -> None:
        if self.subsets not in ("auto", None):
            check_count("subsets", self.subsets, 1, MAX_SUBSETS)
        check_choice("scheme", self.scheme, SCHEMES)

    @classmethod
    def wanted_by(cls, solver: object) -> Self:
        """What a solver's optional attributes ask for."""
        return cls(getattr(solver, "subsets", "auto"), getattr(solver, "scheme", "strata-b"))
