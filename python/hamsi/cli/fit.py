"""`hamsi fit`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from hamsi.cli import classifiers
from hamsi.cli.classifiers import Classification
from hamsi.cli.delivery import Delivery
from hamsi.cli.fitting import LongFit, Sources, Training, as_held_out, changed_flags, refuse_flags
from hamsi.cli.ratings import Factorization
from hamsi.cli.reading import RatingsLayout, TableColumns

if TYPE_CHECKING:
    from hamsi.cli.cluster import Reader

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
    from hamsi.cli.cluster import input_files, leader_speaking, processes, read_share
    from hamsi.registry import load_plain

    with processes(long_fit.mpi) as cluster:
        held_out = as_held_out("--validation", validation), as_held_out("--test", test)
        sources = Sources(data, *held_out, seed=training.seed or 0)
        checkpoint = long_fit.checkpoints()
        delivery = Delivery(output, plot, format, factorization.save_seen, quiet, cluster.leads)
        delivery.check(long_fit.checkpoint, [*input_files(sources, cluster), warm_start])

        earlier = None if warm_start is None else load_plain(warm_start)
        model, read = _model_and_reader(kind, earlier, factorization, classification, table, layout)
        vars(model).update(
            **training.settings(),
            warm_start=earlier is not None,
            verbose=verbose or (False if quiet else None),
        )
        if long_fit.mpi:
            model._check_shareable()  # The refusal should not wait for the data to be read.
        parts = read_share(read, sources, cluster)
        model = classifiers.suited_to(parts, model, earlier)
        delivery.tell(f"read {parts.description}")

        comm = cluster if long_fit.mpi else None
        with delivery.of(model, parts), leader_speaking(cluster):
            model.fit(
                *parts.training, validation=parts.validation, checkpoint=checkpoint, comm=comm
            )


def _model_and_reader(
    kind: Kind | None,
    earlier: Any | None,
    factorization: Factorization,
    classification: Classification,
    table: TableColumns,
    layout: RatingsLayout,
) -> "tuple[Any, Reader]":
    """The estimator that the options describe, and the way to read its data."""
    name = _kind_to_fit(kind, earlier)
    if name == "factorization":
        refuse_flags(name, [*changed_flags(classification), *changed_flags(table)])
        return factorization.estimator(earlier), partial(factorization.read, layout, earlier)
    refuse_flags(name, [*changed_flags(factorization), *layout.flags_for_ratings()])
    model = classification.estimator(name, earlier)
    reading = classification.preparing(name, table.layout(layout, layout.decimal))
    return model, partial(classifiers.read, reading, earlier)


def _kind_to_fit(asked: Kind | None, earlier: Any | None) -> str:
    if earlier is None:
        return asked or "factorization"
    kind = classifiers.kind_of(earlier)
    if asked not in (None, kind):
        raise ValueError(f"--model is {asked}, but the warm start's model is {kind}")
    return kind
