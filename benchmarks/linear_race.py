"""Finds each solver's loosest setting that reaches an objective value, and times them in turns."""

import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Any

from labelled_sets import cache_folder
from linear_problem import Problem
from peers.linear import Method
from timing import PAUSE_SECONDS

from hamsi.io.tables import duration

ROUNDS, SLOW_ROUNDS, SLOW_SECONDS = 5, 3, 10.0
# One timing in a search is rough, so a solver stays in until it is this many times the fastest.
DOUBT = 1.5


class UnreachedError(RuntimeError):
    """No method reached the goal in the time allowed."""


@dataclass(frozen=True)
class Entry:
    """A method at one setting, with the time that it took and the objective that it reached."""

    method: Method
    setting: float
    seconds: float
    objective: float

    def __str__(self) -> str:
        return (
            f"{self.method} at {self.setting:g}: {self.objective:.6f} in {duration(self.seconds)}"
        )


def remembered(key: str, compute: Callable[[], Any]) -> Any:
    """`compute()`, kept in the cache folder from one run to the next."""
    path = cache_folder() / "linear.jsonl"
    path.touch()
    known = dict(map(json.loads, path.read_text().splitlines()))
    if key not in known:
        known[key] = compute()
        with path.open("a") as file:
            print(json.dumps([key, known[key]]), file=file)
    return known[key]


def fit_once(problem: Problem, method: Method, setting: float) -> Entry:
    """Time a whole fit. Scoring is off the clock."""
    problem.exact_features  # noqa: B018  Loading is off the clock too.
    began = time.perf_counter()
    weights = method.fit(problem, setting)
    seconds = time.perf_counter() - began
    return Entry(method, setting, seconds, problem.objective(weights))


def remembered_fit(problem: Problem, method: Method, setting: float) -> Entry:
    """`fit_once`, for a peer's search. No reported time comes from here."""

    def figures() -> tuple[float, float]:
        entry = fit_once(problem, method, setting)
        # Imports weigh on a method's first fit, and a busy moment on a short one.
        if entry.seconds < 0.3 or setting == method.ladder[0]:
            entry = min(entry, fit_once(problem, method, setting), key=lambda e: e.seconds)
        return entry.seconds, entry.objective

    return Entry(method, setting, *remembered(f"{problem}: {method} at {setting:g}", figures))


def loosest(
    method: Method, attempt: Callable[[float], Entry], goal: float, seconds: float = math.inf
) -> Entry | None:
    """Climb the ladder in strides, then bisect. None if a fit takes `seconds` and still misses."""
    missed, reached, best = -1, len(method.ladder), None
    while missed + 1 < reached:
        stride = min(max(missed + 1, 1), 8)
        rung = (missed + reached) // 2 if best else min(missed + stride, reached - 1)
        entry = attempt(method.ladder[rung])
        if entry.objective <= goal:
            reached, best = rung, entry
        elif entry.seconds > seconds:
            return None
        else:
            missed = rung
    return best


def fastest(
    problem: Problem,
    methods: Sequence[Method],
    goal: float,
    fit: Callable[[Problem, Method, float], Entry],
    limit: float = math.inf,
) -> list[Entry]:
    """The methods that may be the fastest to `goal`, each at its loosest setting."""
    found: list[Entry] = []
    for method in methods:
        if entry := loosest(method, partial(fit, problem, method), goal, limit):
            limit = min(limit, DOUBT * entry.seconds) if found else DOUBT * entry.seconds
            found.append(entry)
    if not found:
        raise UnreachedError(f"{problem}: {methods[0].library} did not reach {goal:.6f}")
    return [entry for entry in found if entry.seconds <= limit]


def race(problem: Problem, entries: Sequence[Entry], repeats: int = 1) -> tuple[list[Entry], int]:
    """Each entry's median time and worst objective, and the number of rounds.

    In a round, the entries take turns at `repeats` fits each.
    """
    fits: list[list[Entry]] = [[] for _ in entries]
    rounds = SLOW_ROUNDS if max(entry.seconds for entry in entries) > SLOW_SECONDS else ROUNDS
    for entry in entries:  # The first call pays for imports and compilation.
        if entry.seconds < 1:
            fit_once(problem, entry.method, entry.setting)
    for _ in range(rounds):
        for entry, earlier in zip(entries, fits, strict=True):
            time.sleep(PAUSE_SECONDS)
            earlier += [fit_once(problem, entry.method, entry.setting) for _ in range(repeats)]
    return [
        replace(
            each[0],
            seconds=median(fit.seconds for fit in each),
            objective=max(fit.objective for fit in each),
        )
        for each in fits
    ], rounds
