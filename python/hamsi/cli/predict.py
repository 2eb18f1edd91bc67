"""`hamsi predict`."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import hamsi
from hamsi.cli.flags import Switch, given, refuse
from hamsi.cli.reading import GROUP, TEXT_OPTIONS, DecimalOption, PairsLayout, TableColumns
from hamsi.cli.writing import Columns, Destination
from hamsi.registry import model_name

if TYPE_CHECKING:
    from hamsi.data.reading.labelled import Layout


def predict(
    model: Path,
    data: Path,
    /,
    *,
    clip: bool | None = None,
    probabilities: Switch = False,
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
    destination.check(model, data)
    fitted = hamsi.load(model)
    name = model_name(getattr(fitted, "classifier_", fitted).set_params(n_jobs=threads))
    if not hasattr(fitted, "predict"):
        raise ValueError(f"{type(fitted).__name__} predicts no ratings; use hamsi recommend")
    if hasattr(fitted, "recommend"):
        options = {"probabilities": probabilities, "decimal": decimal}
        refuse(name, {key: value for key, value in options.items() if value} | given(table))
        destination.write(_ratings(fitted, data, layout, clip=clip is not False))
    else:
        refuse(name, ({} if clip is None else {"clip": clip}) | given(layout), but=TEXT_OPTIONS)
        reading = table.layout(layout, decimal)
        destination.write(_labels(fitted, data, reading, probabilities=probabilities))


def _ratings(model: Any, path: Path, layout: PairsLayout, *, clip: bool) -> Columns:
    """Return the user, the item and the predicted rating of each row of a file."""
    import numpy as np

    users, items = layout.read_pairs(path, model.index_.kinds)
    unknown = np.zeros(len(users), bool)
    for column, known in (users, model.index_.users), (items, model.index_.items):
        if (lacking := known.lacks(column.vocabulary.ids)).any():
            unknown |= lacking.take(column.codes)
    if unknown.any():
        warnings.warn(
            f"{unknown.sum():,} of {len(users):,} rows have a user or item that the model does "
            "not know, and get the mean plus any known bias",
            stacklevel=1,
        )
    predictions = model.predict(users, items, clip=clip)
    return {"user": users.decode(), "item": items.decode(), "prediction": predictions}


def _labels(model: Any, path: Path, layout: "Layout", *, probabilities: bool) -> Columns:
    """Return the label or the targets of each row of a file, and if asked the probabilities."""
    from hamsi.data.examples import Examples
    from hamsi.data.reading.labelled import read_features

    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError("this model gives no probabilities; fit with --model softmax or mlp")
    rows = Examples(read_features(path, model.schema_, layout))
    answers = model.predict(rows)
    if answers.ndim > 1:
        return {f"prediction_{number}": column for number, column in enumerate(answers.T.copy())}
    columns = {"label" if hasattr(model, "classes_") else "prediction": answers}
    if probabilities:
        names = _probability_names(model.classes_.tolist())
        columns.update(zip(names, model.predict_proba(rows).T.copy(), strict=True))
    return columns


def _probability_names(labels: list[object]) -> list[str]:
    """Return columns' names, which hold no quote and differ in more than their letter case."""
    texts = [re.sub(r'["\x00-\x1f\x7f-\x9f]', "_", str(label)) for label in labels]
    distinct = len({text.casefold() for text in texts}) == len(texts)
    return [f"p{'' if distinct else number}_{text}" for number, text in enumerate(texts)]
