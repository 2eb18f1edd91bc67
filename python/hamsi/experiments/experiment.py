"""Data sets x contenders x seeds, run fairly."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native.threads import MAX_JOBS, default_jobs
from hamsi._types import PathLike
from hamsi.experiments.contenders import Contender
from hamsi.experiments.data import DataSet
from hamsi.experiments.data.ratings import RatingsData
from hamsi.experiments.machine import this_machine
from hamsi.experiments.records import WORST, Budget, Design, Status, Target, Trial
from hamsi.experiments.results import Results
from hamsi.experiments.resuming import trials_to_resume
from hamsi.experiments.trial import Heat
from hamsi.io.outputs import check_outputs

# A trial's data set, contender, seed, stage and repeat.
Key = tuple[str, str, int, str, int]


class Experiment:
    """Races contenders on data sets, with the scoring off the clock and the set-up on it.

    Args:
        data: A data set such as `RatingsData`, or a list of them. Plain ratings will do.
        contenders: By name: each is an estimator, a function of a `Task`, or a `Contender`.
        seeds: Each gives a split of the data, and seeds every contender.
        repeats: Fits for each seed, for steadier timings.
        seconds, epochs: The budget of one fit. A contender may stop sooner by its own rules.
        target: The score to time. A contender's name stands for its final score on the same
            seed, and "worst" for the worst final score. A mapping gives one for each data set.
        threads: For every contender. None takes the cores that the process may use.
        candidates: The most points of its grid that any contender may try, each under the budget.
        spacing: Each scored epoch is about this many times the one before. 1 scores every epoch,
            and None only the finished model, which disturbs a timing least.
        warm_up: The epochs of an untimed fit before each trial, which wakes the cores and lets a
            library compile itself.
    """

    def __init__(
        self,
        data: Any,
        contenders: Mapping[str, Any],
        *,
        seeds: Iterable[int] = (0, 1, 2),
        repeats: int = 1,
        seconds: float | None = None,
        epochs: int | None = None,
        target: Target | Mapping[str, Target] | None = None,
        threads: int | None = None,
        candidates: int = 12,
        spacing: float | None = 1.1,
        warm_up: int = 0,
    ) -> None:
        if not isinstance(contenders, Mapping):
            raise TypeError('contenders must be a dict by name, such as {"HAMSI": model}')
        if not isinstance(seeds, Iterable):
            raise TypeError(f"seeds must be a list, such as range(3), not {seeds!r}")
        if spacing is not None and check_number("spacing", spacing) < 1:
            raise ValueError(f"spacing must be at least 1, not {spacing}")
        self.data: list[DataSet] = [
            each if isinstance(each, DataSet) else RatingsData(each)
            for each in (data if isinstance(data, list) else [data])
        ]
        self.contenders = {
            str(name): each if isinstance(each, Contender) else Contender(each)
            for name, each in contenders.items()
        }
        self.threads = (
            default_jobs() if threads is None else check_count("threads", threads, 1, MAX_JOBS)
        )
        self.design = Design(
            tuple(each.facts for each in self.data),
            tuple(each.facts(name) for name, each in self.contenders.items()),
            tuple(check_count("each seed", seed, 0, 2**32 - 1) for seed in seeds),
            check_count("repeats", repeats),
            Budget(seconds, epochs),
            self._targets(target),
            check_count("candidates", candidates),
            spacing,
            check_count("warm_up", warm_up, 0),
        )
        _check_distinct("data set", [facts.name for facts in self.design.data])
        _check_distinct("contender", list(self.contenders))
        _check_distinct("seed", list(self.design.seeds))

    @property
    def size(self) -> int:
        """The number of trials, searches included."""
        design = self.design
        grids = [each for each in self.contenders.values() if each.grid]
        searches = sum(len(each.candidates(design.candidates)) for each in grids)
        finals = design.repeats * len(self.contenders)
        return len(self.data) * len(design.seeds) * (searches + finals)

    def run(
        self,
        path: PathLike | None = None,
        *,
        resume: bool = True,
        on_trial: Callable[[Results], object] | None = None,
    ) -> Results:
        """Run the trials, with the contenders taking turns.

        Args:
            path: A JSON file that is rewritten after every trial.
            resume: Whether to keep the trials that the file has, or to start again. Resuming can
                add seeds, repeats, contenders and data sets, but refuses any other change.
            on_trial: Called with the results so far, after each new trial.
        """
        results = Results(self.design, this_machine(self.threads), ())
        if path is not None:
            check_outputs([Path(path)], [file for data in self.data for file in data.files])
            if resume and Path(path).exists():
                results = replace(results, trials=trials_to_resume(path, results))
            results.save(path)
        done = {_key(trial): trial for trial in results.trials}
        for data in self.data:
            for seed in self.design.seeds:
                for trial in self._missing_trials(data, seed, done):
                    done[_key(trial)] = trial
                    results = replace(results, trials=tuple(done.values()))
                    if path is not None:
                        results.save(path)
                    if on_trial:
                        on_trial(results)
        return results

    def _missing_trials(
        self, data: DataSet, seed: int, done: Mapping[Key, Trial]
    ) -> Iterator[Trial]:
        """Run them one by one. The caller adds each to `done` before it asks for the next."""
        heat = cache(partial(self._heat, data, seed))
        chosen: dict[str, Mapping[str, Any]] = {}
        for name, contender in self.contenders.items():
            candidates = contender.candidates(self.design.candidates) if contender.grid else []
            keys = [(data.facts.name, name, seed, "search", n) for n in range(len(candidates))]
            for key, candidate in zip(keys, candidates, strict=True):
                if key not in done:
                    yield heat("search").run(name, contender, candidate, key[-1])
            if not candidates:
                chosen[name] = {}
            elif (best := _best(data, [done[key] for key in keys])) is not None:
                chosen[name] = candidates[best]
        heat.cache_clear()

        for repeat in range(self.design.repeats):
            for name in self._turns(seed, repeat):
                final = (data.facts.name, name, seed, "final", repeat)
                if final in done:
                    continue
                if name in chosen:
                    yield heat("final").run(name, self.contenders[name], chosen[name], repeat)
                else:
                    first = done[data.facts.name, name, seed, "search", 0]
                    note = f"no candidate of its grid finished; the first: {first.note}"
                    yield Trial(*final[:3], "final", repeat, Status.FAILED, (), note=note)

    def _heat(self, data: DataSet, seed: int, stage: Literal["search", "final"]) -> Heat:
        split = data.split(seed, search=stage == "search")
        heat = Heat(data.facts, split, seed, stage, self.threads, self.design.budget)
        if stage == "search":
            return heat
        return replace(heat, spacing=self.design.spacing, warm_up=self.design.warm_up)

    def _turns(self, seed: int, repeat: int) -> list[str]:
        """Each round starts one later and goes the other way, which varies who follows whom."""
        names, count = list(self.contenders), self.design.seeds.index(seed) + repeat
        direction = -1 if count % 2 else 1
        return [names[(count + direction * turn) % len(names)] for turn in range(len(names))]

    def _targets(self, target: Target | Mapping[str, Target] | None) -> dict[str, Target]:
        names = [each.facts.name for each in self.data]
        if target is None:
            return {}
        targets = dict(target) if isinstance(target, Mapping) else dict.fromkeys(names, target)
        for name, each in targets.items():
            check_choice("a target's data set", name, names)
            if isinstance(each, Real):
                targets[name] = check_number("target", each)
            else:
                check_choice("target, unless it is a score,", each, [*self.contenders, WORST])
        return targets


def _key(trial: Trial) -> Key:
    return trial.data, trial.contender, trial.seed, trial.stage, trial.repeat


def _best(data: DataSet, searches: list[Trial]) -> int | None:
    """The number of the best candidate, if any finished."""
    metric = data.facts.metric()
    losses = {t.repeat: metric.loss(t.last.scores[metric.name]) for t in searches if t.finished}
    return min(losses, key=losses.__getitem__, default=None)


def _check_distinct(kind: str, values: list[Any]) -> None:
    if not values:
        raise ValueError(f"an experiment needs at least one {kind}")
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"the {kind} {value!r} is given twice")
