from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Codes = NDArray[np.int32]
_Floats = NDArray[np.float32]
_Vector = NDArray[np.floating[Any]]

class Team:
    def __init__(self, parts: int, threads: int) -> None: ...
    @property
    def parts(self) -> int: ...
    def limited_to(self, parts: int, /) -> Team: ...

def distinct_ids(ids: NDArray[np.int32 | np.int64], team: Team, /) -> NDArray[np.int64]: ...

class IdIndex:
    def __init__(self, ids: NDArray[np.int64], /) -> None: ...
    def find(self, ids: NDArray[np.int32 | np.int64], team: Team, /) -> _Codes: ...

class Evaluation:
    @property
    def value(self) -> float: ...
    @property
    def loss(self) -> float: ...

class Objective32:
    @property
    def size(self) -> int: ...
    @property
    def terms(self) -> int: ...
    @property
    def subsets(self) -> int: ...
    def value(self, x: _Vector, first: int, last: int, /) -> Evaluation: ...
    def value_and_gradient(
        self, x: _Vector, first: int, last: int, /
    ) -> tuple[Evaluation, _Vector]: ...

Objective64 = Objective32  # the same methods, on float64

class FunctionSum(Objective64):
    def __init__(
        self, term: Callable[[_Vector, int], tuple[float, _Vector]], size: int, terms: int
    ) -> None: ...

class EpochStatus(Enum):
    EXPLORING = 0
    DESCENDING = 1
    STATIONARY = 2
    CUT_SHORT = 3
    DIVERGED = 4

class Epoch:
    @property
    def status(self) -> EpochStatus: ...
    @property
    def evaluation(self) -> Evaluation: ...
    @property
    def passes(self) -> float: ...

class Decay(Enum):
    LINEAR = 0
    POWER = 1

class Schedule:
    def __init__(self, step: float, decay: Decay, rate: float, power: float) -> None: ...

class LbfgsSettings:
    def __init__(self, memory: int, precondition: bool) -> None: ...

class HamsiSettings:
    def __init__(
        self,
        memory: int,
        final_memory: int,
        precondition: bool,
        step: float,
        merge_below: float,
        random_order: bool,
        seed: int,
    ) -> None: ...

class SgdSettings:
    def __init__(
        self, batch_size: int, schedule: Schedule, precondition: bool, seed: int
    ) -> None: ...

SolverSettings = LbfgsSettings | HamsiSettings | SgdSettings

class Solver32:
    def __init__(self, objective: Objective32, x: _Vector, settings: SolverSettings, /) -> None: ...
    def advance(self, seconds_left: float, /) -> Epoch: ...
    def x(self) -> _Vector: ...
    def state(self) -> dict[str, NDArray[Any]]: ...
    def restore(self, state: dict[str, NDArray[Any]], /) -> None: ...

Solver64 = Solver32

class Ratings:
    def __init__(
        self,
        users: _Codes,
        items: _Codes,
        values: _Floats,
        weights: _Floats | None,
        user_count: int,
        item_count: int,
    ) -> None: ...
    def fingerprint(self, team: Team, /) -> int: ...

class PenaltyRule:
    def __init__(self, per_row: float, per_rating: float, bias: float) -> None: ...

class FactorizationSettings:
    def __init__(
        self, rank: int, biases: bool, penalty: PenaltyRule, subsets: int, seed: int
    ) -> None: ...

class FactorizationObjective(Objective32):
    def __init__(
        self, ratings: Ratings, settings: FactorizationSettings, team: Team, /
    ) -> None: ...
    @property
    def offset(self) -> float: ...
    @property
    def scale(self) -> float: ...
    @property
    def lowest(self) -> float: ...
    @property
    def highest(self) -> float: ...
    def random_point(self, deviation: float, /) -> _Floats: ...

class FactorModel:
    def __init__(
        self,
        user_factors: _Floats,
        user_biases: _Floats,
        item_factors: _Floats,
        item_biases: _Floats,
        mean: float,
    ) -> None: ...
    def predict(self, users: _Codes, items: _Codes, team: Team, /) -> _Floats: ...
