"""`hamsi fit`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Parameter

import hamsi
from hamsi.cli.delivery import Delivery
from hamsi.cli.flags import Switch, given, refuse
from hamsi.cli.messages import EXIT_FAILURE, EXIT_INTERRUPTED
from hamsi.cli.options import (
    ClassifierOptions,
    LongFit,
    Preparation,
    RecommenderOptions,
    Training,
    as_settings,
)
from hamsi.cli.reading import TEXT_OPTIONS, RatingsLayout, TableColumns, name_or_position
from hamsi.registry import MODELS, estimator_class, model_name

if TYPE_CHECKING:
    from hamsi.cli.sources import Files
    from hamsi.distributed import ProcessGroup

    ModelName: TypeAlias = str
else:
    ModelName = Literal[*MODELS]


def fit(
    data: Path,
    /,
    *,
    name: Annotated[ModelName | None, Parameter(name="--model")] = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    test: str | None = None,
    validation: str | None = None,
    split: Literal["random", "time", "hash"] = "random",
    warm_start: Path | None = None,
    save_seen: Annotated[bool, Parameter(show_default=False)] = True,
    format: Literal["table", "json", "markdown"] = "table",
    plot: Path | None = None,
    verbose: Annotated[Switch, Parameter(alias="-v")] = False,
    quiet: Annotated[Switch, Parameter(alias="-q")] = False,
    recommender: RecommenderOptions = RecommenderOptions(),
    classifier: ClassifierOptions = ClassifierOptions(),
    preparation: Preparation = Preparation(),
    table: TableColumns = TableColumns(),
    training: Training = Training(),
    long_fit: LongFit = LongFit(),
    layout: RatingsLayout = RatingsLayout(),
) -> None:
    """Fit a model to ratings or to a labelled table, save it, and print the report of the fit.

    Ctrl-C stops training, and saves the best model so far without replacing any file.

    Args:
        data: Ratings: delimited text, Matrix Market, Parquet or .npz, or a zip or folder of one.
            For a classifier: delimited text, Parquet or LIBSVM.
        name: The default is the warm start's kind, or else factorization, which is for ratings.
        output: Where to save the model.
        test: A file, or a fraction of DATA to hold out, on which to score the finished model.
        validation: A file or a fraction that decides when to stop and which epoch to keep.
        split: How a fraction of ratings is held out: at random, the latest ones, or by a hash of
            the two ids.
        warm_start: A saved model to start from. Its settings hold unless options change them.
        save_seen: Store who rated what, or a hash of each row of a table, in the model. Lists need
            that to leave rated items out, and tests to leave out what the model has learned from.
        format: The report's format.
        plot: Where to draw the error of each epoch: PNG, PDF or SVG.
        verbose: Show a line for each epoch.
        quiet: Show no progress.
    """
    from hamsi.cli.sources import Sources, as_held_out

    with _processes(long_fit.mpi) as group:
        checkpoint, seed = long_fit.checkpoints(), training.random_state or 0
        held_out = as_held_out("--validation", validation), as_held_out("--test", test)
        sources = Sources(data, *held_out, seed, split, checkpoint, group)
        delivery = Delivery(output, plot, format, save_seen, quiet, group.is_root)
        delivery.check(long_fit.checkpoint, [*sources.files, warm_start])

        earlier = None if warm_start is None else hamsi.load(warm_start)
        settings = as_settings(recommender, classifier, training)
        settings["verbose"] = verbose or (False if quiet else None)
        estimator = _estimator(name, earlier, settings)
        estimator.check_settings(distributed=long_fit.mpi)  # A typo should not wait for the data.
        files = _files(estimator, earlier, split, layout, table, preparation)
        parts = sources.read(files, earlier and earlier.roles)
        delivery.tell(f"read {parts.description}")

        model = earlier or estimator
        categorical = getattr(getattr(parts.training, "features", None), "categorical", None)
        if earlier is None and categorical is not None:
            model = hamsi.TableClassifier(estimator, categorical=categorical)
        # Every process would give the same warnings, so only one does.
        with (
            delivery.of(model, parts.test),
            warnings.catch_warnings(action=None if group.is_root else "ignore"),
        ):
            comm = group if long_fit.mpi else None
            model.fit(parts.training, validation=parts.validation, checkpoint=checkpoint, comm=comm)


def _estimator(name: str | None, earlier: Any, settings: dict[str, Any]) -> Any:
    """Return a new estimator or the earlier one, with the settings that the options give."""
    if earlier is None:
        estimator = estimator_class(name or "factorization")()
    else:
        estimator, settings["warm_start"] = getattr(earlier, "classifier", earlier), True
        if name not in (None, model_name(estimator)):
            raise ValueError(
                f"--model is {name}, but the warm start's model is {model_name(estimator)}"
            )
    refuse(model_name(estimator), settings, but=estimator.get_params())
    # A saved model's threads suited the machine that it was fitted on.
    return estimator.set_params(**{"n_jobs": None} | settings)


def _files(
    estimator: Any,
    earlier: Any,
    split: str,
    layout: RatingsLayout,
    table: TableColumns,
    preparation: Preparation,
) -> "Files":
    """Return the reader of the estimator's kind of data, and refuse the other kind's options."""
    from hamsi.cli.files import RatingsFiles, TableFiles

    name = model_name(estimator)
    if hasattr(estimator, "recommend"):
        refuse(name, given(preparation) | given(table))
        return RatingsFiles(layout, earlier and earlier.index_.kinds, timed=split == "time")
    refuse(name, given(layout) | ({} if split == "random" else {"split": split}), but=TEXT_OPTIONS)
    reading = table.layout(layout, layout.decimal)
    if earlier is not None and given(preparation):
        raise ValueError("a warm start keeps its columns: drop --prepare and --categorical")
    if not hasattr(estimator, "decision_function"):
        refuse(name, given(preparation))
        reading = replace(reading, prepare=False, regression=True)
    elif preparation.prepare is False and preparation.categorical:
        raise ValueError("--categorical cannot go with --no-prepare")
    else:
        chosen = [name_or_position(each) for each in preparation.categorical]
        reading = replace(reading, prepare=preparation.prepare, categorical=chosen)
    return TableFiles(reading, earlier and earlier.schema_)


@contextmanager
def _processes(mpi: bool) -> Iterator["ProcessGroup"]:
    """Yield the processes that `mpiexec` started, or this one alone. One tells of any failure."""
    from hamsi.distributed import joined

    comm, group = None, None
    if mpi:
        from hamsi.distributed.wire import world

        comm = world()
    try:
        with joined(comm) as group:
            yield group
    except (Exception, KeyboardInterrupt) as error:
        if group is None or group.rank == group.first_to_fail:
            raise
        interrupted = isinstance(error, KeyboardInterrupt)
        raise SystemExit(EXIT_INTERRUPTED if interrupted else EXIT_FAILURE) from None
