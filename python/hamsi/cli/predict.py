"""`hamsi predict`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hamsi
from hamsi.cli import ratings
from hamsi.cli.reading import PairsLayout
from hamsi.cli.writing import Destination


def predict(
    model: Path,
    data: Path,
    /,
    *,
    clip: Annotated[bool, Parameter(show_default=False)] = True,
    threads: int | None = None,
    destination: Destination = Destination(),
    layout: PairsLayout = PairsLayout(),
) -> None:
    """Predict a rating for each row of a file, in the file's order.

    An unknown user or item gets the mean plus any known bias, and a warning counts such rows.

    Args:
        model: A model that `hamsi fit` saved.
        data: Users and items, in any format that `hamsi fit` reads. Other columns are ignored.
        clip: Keep predictions within the range of the training ratings, as is the default.
        threads: The default is every core that the process may use.
    """
    destination.check(model, data)
    fitted = hamsi.load(model).set_params(n_jobs=threads)
    columns = ratings.predictions(ratings.as_factorization(fitted), data, layout, clip=clip)
    destination.write(columns)
