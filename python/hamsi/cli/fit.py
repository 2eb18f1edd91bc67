"""`hamsi fit`."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import hamsi
from hamsi._outputs import check_outputs, check_plot_suffix
from hamsi.cli import classifiers
from hamsi.cli.classifiers import Classification
from hamsi.cli.fitting import (
    LongFit,
    Parts,
    Sources,
    Training,
    as_held_out,
    changed_flags,
    refuse_flags,
)
from hamsi.cli.messages import say
from hamsi.cli.ratings import Factorization
from hamsi.cli.reading import RatingsLayout, TableColumns

Kind = Literal["factorization", "svm", "softmax", "mlp", "mlp-regressor"]
Switch = Annotated[bool, Parameter(negative="", show_default=False)]


def fit(
    data: Path,
    /,
    *,
    kind: Annotated[Kind | None, Parameter(name="--model")] = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    test: str | None = None,
    validation: str | None = None,
    warm_start: Path | None = None,
    format: Literal["table", "json", "markdown"] = "table",
    plot: Path | None = None,
    verbose: Annotated[Switch, Parameter(alias="-v")] = False,
    quiet: Annotated[Switch, Parameter(alias="-q")] = False,
    factorization: Factorization = Factorization(),
    classification: Classification = Classification(),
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
        kind: The default is the warm start's kind, or else factorization, which is for ratings.
        output: Where to save the model.
        test: A file, or a fraction of DATA to hold out, on which to score the finished model.
        validation: A file or a fraction that decides when to stop and which epoch to keep.
        warm_start: A saved model to start from. Its settings hold unless options change them.
        format: The report's format.
        plot: Where to draw the error of each epoch: PNG, PDF or SVG.
        verbose: Show a line for each epoch.
        quiet: Show no progress.
    """
    from hamsi.cli.cluster import handed_out, leader_speaking, own_sources, processes

    with processes(long_fit.mpi) as cluster:
        held_out = as_held_out("--validation", validation), as_held_out("--test", test)
        sources = Sources(data, *held_out, seed=training.seed or 0)
        if each_reads := long_fit.mpi and sources.has_a_file_for_each:
            sources = own_sources(sources, cluster)
        checkpoint = long_fit.checkpoints()
        check_plot_suffix(plot)
        if cluster.leads:
            check_outputs([output, plot, long_fit.checkpoint], [*sources.files, warm_start])
        else:
            output = None
        tell = say if cluster.leads and not quiet else lambda message: None

        earlier = None if warm_start is None else hamsi.load(warm_start)
        name = _kind_to_fit(kind, earlier)
        if for_ratings := name == "factorization":
            refuse_flags(name, [*changed_flags(classification), *changed_flags(table)])
            model: Any = factorization.estimator(earlier)
            read: Callable[[Any], Parts] = partial(factorization.read, sources, layout, earlier)
        else:
            refuse_flags(name, [*changed_flags(factorization), *layout.flags_for_ratings()])
            model = classification.estimator(name, earlier)
            reading = classification.preparing(name, table.layout(layout, layout.decimal))
            read = partial(classifiers.read, sources, reading, earlier)
        model.set_params(
            **training.settings(),
            warm_start=earlier is not None,
            verbose=verbose or (False if quiet else None),
        )
        if long_fit.mpi:
            model._check_shareable()  # The refusal should not wait for the data to be read.
        parts = (
            read(cluster)
            if each_reads
            else handed_out(read(None) if cluster.leads else None, cluster)
        )
        if not for_ratings:
            model = classifiers.suited_to(parts, model, earlier)
        tell(f"read {parts.description}")

        def save(path: Path) -> None:
            (factorization.save if for_ratings else type(model).save)(_as_saved(model, parts), path)

        with _keeping_the_best(model, output, save), leader_speaking(cluster):
            comm = cluster if long_fit.mpi else None
            model.fit(
                *parts.training, validation=parts.validation, checkpoint=checkpoint, comm=comm
            )
        if output is not None:
            save(output)
        tell("the model is not saved without --output" if output is None else f"saved {output}")

        if cluster.leads:
            report = model.report_ if parts.test is None else model.evaluate(*parts.test)
            print(_as_text(report, format).rstrip())
            if plot is not None:
                report.plot(plot)


@contextmanager
def _keeping_the_best(
    model: Any, output: Path | None, save: Callable[[Path], None]
) -> Iterator[None]:
    """Saves what a fit in the block has reached, if Ctrl-C ends it."""
    earlier_report = getattr(model, "report_", None)
    try:
        yield
    except KeyboardInterrupt:
        report = getattr(model, "report_", None)
        if output is not None and report is not earlier_report and report and report.history:
            save(path := _free_name(output))
            say(f"saved epoch {report.delivered_epoch} to {path}; --warm-start goes on from it")
        raise


def _kind_to_fit(asked: Kind | None, earlier: Any | None) -> str:
    if earlier is None:
        return asked or "factorization"
    kind = classifiers.kind_of(earlier)
    if asked not in (None, kind):
        raise ValueError(f"--model is {asked}, but the warm start's model is {kind}")
    return kind


def _as_saved(model: Any, parts: Parts) -> Any:
    """How this one command ran should not carry over to a refit in Python, but names should."""
    import numpy as np

    saved = copy.copy(model)
    classifiers.trained_part(saved).set_params(warm_start=False, verbose=None)
    if parts.feature_names is not None:
        saved.feature_names_in_ = np.array(parts.feature_names, object)
    return saved


def _free_name(output: Path) -> Path:
    """A half-trained model must not replace a finished one."""
    others = (output.with_stem(f"{output.stem}.interrupted-{n}") for n in count(1))
    return next(path for path in others if not path.exists()) if output.exists() else output


def _as_text(report: "hamsi.Report", format: str) -> str:
    if format == "json":
        return report.to_json()
    text = report.to_markdown() if format == "markdown" else repr(report)
    return text.replace("evaluate()", "--test")
