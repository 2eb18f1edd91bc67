"""Runs every contender on every data set and seed, under the same conditions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path

from hamsi._checks import check_count, check_number
from hamsi._native.threads import MAX_JOBS, default_jobs
from hamsi._types import Data, PathLike
from hamsi.experiments.contenders import Contender
from hamsi.experiments.data import DataSet, Model
from hamsi.experiments.data.ratings import RatingsData
from hamsi.experiments.machine import this_machine
from hamsi.experiments.records import Budget, Design, Stage, Status, Target, Trial, TrialKey
from hamsi.experiments.results import Results
from hamsi.experiments.trial import Conditions
from hamsi.io.outputs import check_outputs


class Experiment:
    """Races contenders on data sets, with the scoring off the clock and the set-up on it.

    Args:
        data: A data set such as `RatingsData`, or a list of them. Plain ratings will do.
        contenders: A dict by name. Each is an estimator, a function of a `Task`, or a `Contender`.
        seeds: Each seed gives a split of the data, and seeds every contender.
        repeats: The number of fits for each seed, for steadier timings.
        seconds, epochs: The budget of one fit. A contender may stop sooner by its own rules.
        target: The score to time. A contender's name stands for its final score on the same
            seed, and "worst" for the worst final score. A mapping gives one for each data set.
        threads: How many threads each contender may use. None takes all the usable cores.
        candidates: The most points of its grid that any contender may try, each under the budget.
        spacing: Each scored epoch is about this many times the one before. 1 scores every epoch,
            and None only the finished model, which disturbs a timing least.
        warm_up: The epochs of an untimed fit before each trial, which wakes the cores and lets a
            library compile itself.

    Example:
        >>> contenders = {name: MatrixFactorization(solver=name) for name in ("hamsi", "sgd")}
        >>> print(Experiment(ratings, contenders, target="worst").run())
    """

    def __init__(
        self,
        data: Data,
        contenders: Mapping[str, Model],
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
            {},
            check_count("candidates", candidates),
            spacing,
            check_count("warm_up", warm_up, 0),
        )
        _check_distinct("data set", [facts.name for facts in self.design.data])
        _check_distinct("contender", list(self.contenders))
        _check_distinct("seed", self.design.seeds)
        self.design = self.design.with_target(target)

    @property
    def size(self) -> int:
        """The number of trials, searches included."""
        design = self.design
        searches = sum(len(each.candidates(design.candidates)) for each in self.contenders.values())
        finals = design.repeats * len(self.contenders)
        return len(self.data) * len(design.seeds) * (searches + finals)

    def run(
        self,
        path: PathLike | None = None,
        *,
        resume: bool = True,
        on_trial: Callable[[Results], object] | None = None,
    ) -> Results:
        """Run the trials, with the contenders taking turns, and return the results.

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
                saved = Results.load(path)
                if change := next(_changes(saved, results), None):
                    raise ValueError(
                        f"cannot resume {path}, since {change}; write to another file, or start "
                        "again (resume=False, or --no-resume)"
                    )
                results = replace(results, trials=saved.trials)
            results.save(path)
        done = {_key(trial): trial for trial in results.trials}
        for data, seed in product(self.data, self.design.seeds):
            for trial in self._missing_trials(data, seed, done):
                done[_key(trial)] = trial
                results = replace(results, trials=tuple(done.values()))
                if path is not None:
                    results.save(path)
                if on_trial:
                    on_trial(results)
        return results

    def _missing_trials(
        self, data: DataSet, seed: int, done: Mapping[TrialKey, Trial]
    ) -> Iterator[Trial]:
        """Run and yield the trials that `done` lacks. The caller adds each to it at once."""
        design, place, metric = self.design, data.facts.name, data.facts.metric()

        @lru_cache(maxsize=1)  # A split is made only when it is needed, and only one is kept.
        def conditions(stage: Stage) -> Conditions:
            split = data.split(seed, search=stage == "search")
            return Conditions(split, metric, design, self.threads)

        chosen: dict[str, Mapping[str, object]] = {}
        for name, contender in self.contenders.items():
            candidates, losses = contender.candidates(design.candidates), {}
            for number, candidate in enumerate(candidates):
                if (key := TrialKey(place, name, seed, "search", number)) not in done:
                    yield conditions("search").run(key, contender, candidate)
                if done[key].finished:
                    losses[number] = metric.loss(done[key].last.scores[metric.name])
            if losses or not candidates:
                chosen[name] = candidates[min(losses, key=losses.__getitem__)] if losses else {}

        for repeat in range(design.repeats):
            for name in self._turns(seed, repeat):
                if (key := TrialKey(place, name, seed, "final", repeat)) in done:
                    continue
                if name in chosen:
                    yield conditions("final").run(key, self.contenders[name], chosen[name])
                else:
                    first = done[TrialKey(place, name, seed, "search", 0)]
                    note = f"no candidate of its grid finished; the first: {first.note}"
                    yield Trial(*key, Status.FAILED, (), note=note)

    def _turns(self, seed: int, repeat: int) -> list[str]:
        """Return a round's order, which starts one later than the last and goes the other way."""
        names, count = list(self.contenders), self.design.seeds.index(seed) + repeat
        direction = -1 if count % 2 else 1
        return [names[(count + direction * turn) % len(names)] for turn in range(len(names))]


def _key(trial: Trial) -> TrialKey:
    return TrialKey(trial.data, trial.contender, trial.seed, trial.stage, trial.repeat)


def _changes(saved: Results, wanted: Results) -> Iterator[str]:
    """Yield each reason why the saved trials are not those that would be run now."""
    old, new = saved.design, wanted.design
    for data in old.data:
        if data in new.data:
            continue
        if any(replace(data, draw=each.draw) == each for each in new.data):
            yield f"its version of hamsi drew other test rows of {data.name!r} from each seed"
        yield f"the data set {data.name!r} has changed or gone"
    for name, value in vars(saved.machine).items():
        if value != getattr(wanted.machine, name):
            yield f"it ran with other {name.replace('_', ' ')}: {value}"
    for name in ("budget", "candidates", "spacing", "warm_up"):
        if getattr(old, name) != getattr(new, name):
            yield f"its {name} was {getattr(old, name)}"
    for contender in old.contenders:
        if contender not in new.contenders:
            yield f"the contender {contender.name!r} has changed or gone"
    if not set(old.seeds) <= set(new.seeds) or old.repeats > new.repeats:
        yield f"it has the seeds {list(old.seeds)} and {old.repeats} repeats"


def _check_distinct(kind: str, values: Sequence[object]) -> None:
    if not values:
        raise ValueError(f"an experiment needs at least one {kind}")
    for value in values:
        if values.count(value) > 1:
            raise ValueError(f"the {kind} {value!r} is given twice")
