from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

_Codes = NDArray[np.int32]
_Floats = NDArray[np.float32]
# Row r has the item codes items[starts[r] : ends[r]], and the tuple is (starts, ends, items).
_Lists = tuple[NDArray[np.int64], NDArray[np.int64], _Codes]
_Vector = NDArray[np.floating[Any]]

class Team:
    def __init__(self, parts: int, threads: int) -> None: ...
    @property
    def parts(self) -> int: ...
    def limited_to(self, parts: int, /) -> Team: ...
    def among(self, group: object, /) -> Team: ...

def distinct_ids(ids: NDArray[np.int32 | np.int64], team: Team, /) -> NDArray[np.int64]: ...
def group_codes(
    keys: _Codes, key_count: int, codes: _Codes, team: Team, /
) -> tuple[NDArray[np.int64], _Codes]: ...
def first_rows(
    users: _Codes, user_count: int, items: _Codes, item_count: int, team: Team, /
) -> NDArray[np.int64]: ...
def number_texts(column: NDArray[Any], /) -> tuple[NDArray[np.int64], _Codes]: ...
def count_codes(codes: _Codes, code_count: int, /) -> NDArray[np.int64]: ...

class Route:
    def __init__(self, keys: _Codes, target_by_key: _Codes, targets: int, /) -> None: ...
    def bounds(self) -> NDArray[np.int64]: ...
    def arrange(self, column: _Codes, recode: _Codes | None, /) -> _Codes: ...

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
    @property
    def has_hessian_product(self) -> bool: ...
    @property
    def is_random(self) -> bool: ...
    def hessian_product(self, x: _Vector, direction: _Vector, /) -> _Vector: ...
    def value(self, x: _Vector, first: int, last: int, key: int | None, /) -> Evaluation: ...
    def value_and_gradient(
        self, x: _Vector, first: int, last: int, key: int | None, /
    ) -> tuple[Evaluation, _Vector]: ...

Objective64 = Objective32  # It has the same methods, on float64.

class FunctionSum(Objective64):
    def __init__(
        self,
        term: Callable[[_Vector, int], tuple[float, _Vector]],
        size: int,
        terms: int,
        hessian_product: Callable[[_Vector, _Vector], _Vector] | None,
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
    def gradient_bound(self) -> float | None: ...
    @property
    def is_exact(self) -> bool: ...
    @property
    def gap(self) -> float | None: ...
    @property
    def passes(self) -> float: ...

class Decay(Enum):
    LINEAR = 0
    POWER = 1

class Schedule:
    def __init__(self, step: float, decay: Decay, rate: float, power: float) -> None: ...

class LbfgsSettings:
    def __init__(self, memory: int, precondition: bool) -> None: ...

class PaperRules:
    def __init__(
        self, rate: float, warmup_rate: float, power: float, sigma: float, min_curvature: float
    ) -> None: ...

class NewtonSettings:
    def __init__(self, trust_region: bool, max_products: int, precondition: bool) -> None: ...

class DualSettings:
    def __init__(self, seed: int) -> None: ...

class AlsSettings:
    def __init__(self, steps: int) -> None: ...

class HamsiSettings:
    def __init__(
        self,
        memory: int,
        final_memory: int,
        precondition: bool,
        step: float,
        merge_below: float,
        random_order: bool,
        paper: PaperRules | None,
        seed: int,
    ) -> None: ...

class AdamSettings:
    def __init__(self, beta2: float, epsilon: float) -> None: ...

class SgdSettings:
    def __init__(
        self,
        batch_size: int,
        schedule: Schedule,
        precondition: bool,
        momentum: float,
        adam: AdamSettings | None,
        seed: int,
    ) -> None: ...

SolverSettings = (
    LbfgsSettings | HamsiSettings | SgdSettings | NewtonSettings | AlsSettings | DualSettings
)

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

class PenaltyRule:
    def __init__(self, per_row: float, per_rating: float, bias: float) -> None: ...

class Scheme(Enum):
    HOGWILD = 0
    COLOR = 1
    COLOR_B = 2
    STRATA = 3
    STRATA_B = 4

class Partitioning:
    def __init__(self, scheme: Scheme, subsets: int | None) -> None: ...

class FactorizationSettings:
    def __init__(
        self,
        rank: int,
        biases: bool,
        penalty: PenaltyRule,
        standardize: bool,
        partitioning: Partitioning,
        seed: int,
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
    @property
    def mean(self) -> float: ...
    @property
    def mean_weight(self) -> float: ...
    def item_counts(self) -> NDArray[np.int64]: ...
    def placements(self) -> NDArray[np.int64]: ...
    def random_point(self, deviation: float, /) -> _Floats: ...

class FoldInRule:
    def __init__(
        self, penalty: PenaltyRule, biases: bool, scale: float, mean_weight: float
    ) -> None: ...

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
    def fold_in(
        self, rule: FoldInRule, ratings: Ratings, earlier: _Lists, team: Team, /
    ) -> tuple[_Floats, _Floats]: ...

def directions_of(factors: _Floats, /) -> _Floats: ...
def find_in_lists(
    lists: _Lists, rows: _Codes, items: _Codes, item_count: int, team: Team, /
) -> NDArray[np.int64]: ...
def find_best(
    scores: _Floats, offered: _Codes, seen: _Lists, length: int, team: Team, /
) -> tuple[_Codes, _Floats, NDArray[np.int64]]: ...

class Catalog:
    def __init__(self, factors: _Floats, offsets: _Floats, codes: _Codes, /) -> None: ...
    def __len__(self) -> int: ...
    def find_best(
        self, queries: _Floats, seen: _Lists, length: int, team: Team, /
    ) -> tuple[_Codes, _Floats, NDArray[np.int64]]: ...

class LossKind(Enum):
    HINGE = 0
    SQUARED_HINGE = 1
    LOGISTIC = 2
    SOFTMAX = 3
    SQUARED = 4

class UntidyRowError(ValueError): ...

class LinearSettings:
    def __init__(
        self,
        loss: LossKind,
        outputs: int,
        alpha: float,
        intercept: bool,
        subsets: int,
        allows_full_preconditioner: bool,
    ) -> None: ...

class Features32:
    @overload
    def __init__(self, matrix: _Vector, /) -> None: ...
    @overload
    def __init__(
        self, values: _Vector, indices: NDArray[Any], starts: NDArray[Any], columns: int, /
    ) -> None: ...

Features64 = Features32

def hash_rows(features: Features32 | Features64, team: Team, /) -> NDArray[np.uint64]: ...

class LinearObjective32(Objective32):
    def __init__(
        self,
        features: Features32,
        classes: _Codes,
        weights: _Vector,
        settings: LinearSettings,
        team: Team,
    ) -> None: ...
    @property
    def mean_squared_norm(self) -> float: ...
    @property
    def has_full_preconditioner(self) -> bool: ...
    @property
    def is_wide(self) -> bool: ...
    def squared_norms(self) -> _Vector: ...
    def set_smoothing(self, smoothing: float, /) -> None: ...

LinearObjective64 = LinearObjective32

class Activation(Enum):
    RELU = 0
    TANH = 1
    LOGISTIC = 2

def find_scaling(
    features: Features32, weights: _Vector, team: Team, /
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...

class Architecture:
    def __init__(
        self,
        sizes: Sequence[int],
        drop_rates: Sequence[float],
        activation: Activation,
        shifts: _Vector,
        scales: _Vector,
    ) -> None: ...

class NetworkSettings:
    def __init__(
        self, loss: LossKind, alpha: float, max_norm: float | None, subsets: int
    ) -> None: ...

class NetworkObjective(Objective32):
    def __init__(
        self,
        features: Features32,
        classes: _Codes,
        targets: _Floats,
        weights: _Floats,
        architecture: Architecture,
        settings: NetworkSettings,
        team: Team,
    ) -> None: ...
    def mean_loss(self, x: _Vector, /) -> float: ...

class Network:
    def __init__(self, architecture: Architecture, packed: _Vector, /) -> None: ...
    def score(self, features: Features32, key: int | None, team: Team, /) -> _Floats: ...

class Footprint:
    @property
    def vector(self) -> int: ...
    @property
    def workspace(self) -> int: ...

def factorization_footprint(ratings: int, rows: int, rank: int, /) -> Footprint: ...
def linear_footprint(
    features: Features32 | Features64,
    settings: LinearSettings,
    *,
    dual: bool,
    preconditioned: bool,
    hessian_products: bool,
    threads: int,
) -> Footprint: ...
def network_footprint(
    features: Features32 | Features64, sizes: Sequence[int], parts: int, /
) -> Footprint: ...
