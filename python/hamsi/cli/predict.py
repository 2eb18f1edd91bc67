"""`hamsi predict`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hamsi.cli import classifiers, ratings
from hamsi.cli.fitting import changed_flags, refuse_flags
from hamsi.cli.reading import GROUP, DecimalOption, PairsLayout, TableColumns
from hamsi.cli.writing import Destination


def predict(
    model: Path,
    data: Path,
    /,
    *,
    clip: bool | None = None,
    probabilities: Annotated[bool, Parameter(negative="", show_default=False)] = False,
    threads: int | None = None,
    destination: Destination = Destination(),
    layout: PairsLayout = PairsLayout(),
    decimal: Annotated[DecimalOption, Parameter(group=GROUP)] = None,
    table: TableColumns = TableColumns(),
) -> None:
    """Predict a rating or a label for each row of a file, in the file's order.

    An unknown user or item gets the mean plus any known bias, and a warning counts such rows.

    Args:
        model: A model that `hamsi fit` saved.
        data: Users and items, or features, as `hamsi fit` reads them. Other columns are ignored.
        clip: Keep ratings within the range of the training ratings, as is the default.
        probabilities: Also write each class's probability. It needs a softmax or mlp model.
        threads: The default is every core that the process may use.
        decimal: The features' decimal mark.
    """
    from hamsi.registry import load_plain

    destination.check(model, data)
    fitted = load_plain(model)
    classifiers.trained_part(fitted).n_jobs = threads
    kind = classifiers.kind_of(fitted)
    if kind == "factorization":
        used = {"--probabilities": probabilities, "--decimal": decimal}
        refuse_flags(kind, [*filter(used.get, used), *changed_flags(table)])
        columns = ratings.predictions(fitted, data, layout, clip=clip is not False)
    else:
        clipping = [] if clip is None else ["--clip" if clip else "--no-clip"]
        refuse_flags(kind, [*clipping, *layout.flags_for_ratings()])
        reading = table.layout(layout, decimal)
        columns = classifiers.predictions(fitted, data, reading, probabilities=probabilities)
    destination.write(columns)
