"""Decides whether the trials in a file belong to an experiment."""

from collections.abc import Iterator

from hamsi._types import PathLike
from hamsi.experiments.records import Trial
from hamsi.experiments.results import Results


def trials_to_resume(path: PathLike, wanted: Results) -> tuple[Trial, ...]:
    """The file's trials, if the experiment would have run every one of them in the same way."""
    saved = Results.load(path)
    if change := next(_changes(saved, wanted), None):
        raise ValueError(
            f"cannot resume {path}, since {change}; write to another file, or start again "
            "(resume=False, or --no-resume)"
        )
    return saved.trials


def _changes(saved: Results, wanted: Results) -> Iterator[str]:
    old, new = saved.design, wanted.design
    for name, value in vars(saved.machine).items():
        if value != getattr(wanted.machine, name):
            yield f"it ran with other {name.replace('_', ' ')}: {value}"
    for name in ("budget", "candidates", "spacing", "warm_up"):
        if getattr(old, name) != getattr(new, name):
            yield f"its {name} was {getattr(old, name)}"
    for data in old.data:
        if data not in new.data:
            yield f"the data set {data.name!r} has changed or gone"
    for contender in old.contenders:
        if contender not in new.contenders:
            yield f"the contender {contender.name!r} has changed or gone"
    if not set(old.seeds) <= set(new.seeds) or old.repeats > new.repeats:
        yield f"it has the seeds {list(old.seeds)} and {old.repeats} repeats"
