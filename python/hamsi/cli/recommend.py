"""`hamsi recommend`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hamsi
from hamsi.cli.flags import Switch
from hamsi.cli.reading import RatingsLayout
from hamsi.cli.writing import Destination

if TYPE_CHECKING:
    from hamsi._types import Array
    from hamsi.data.ids import Vocabulary


def recommend(
    model: Path,
    /,
    *users: str,
    top: Annotated[int, Parameter(alias="-n")] = 10,
    users_file: Path | None = None,
    fold_in: Path | None = None,
    candidates: Path | None = None,
    min_ratings: int = 0,
    popularity: float | None = None,
    include_seen: Switch = False,
    threads: int | None = None,
    destination: Destination = Destination(),
    layout: RatingsLayout = RatingsLayout(),
) -> None:
    """List the best items for some users, or for all.

    Args:
        model: A model that `hamsi fit` saved.
        users: Their ids. The default is the users of --fold-in, or else all.
        top: The length of each list.
        users_file: A file with more users' ids, one on each line.
        fold_in: A file of new ratings to take in first, without a refit. MODEL is not changed.
        candidates: A file with the ids of the items to choose from, one on each line.
        min_ratings: Leave out items with fewer training ratings.
        popularity: How much an item's number of ratings adds to its predicted rating. The
            default is 1. 0 ranks by the prediction alone, which favours obscure items.
        include_seen: Also list items that the user has rated.
        threads: The default is every core that the process may use.
    """
    destination.check(model, users_file, fold_in, candidates)
    fitted = hamsi.load(model)
    if not hasattr(fitted, "recommend"):
        raise ValueError(f"this needs a model of ratings, not a {type(fitted).__name__}")
    index, wanted, offered = fitted.set_params(n_jobs=threads).index_, None, None
    if fold_in is not None:
        fitted.fold_in(ratings := layout.read_ratings(fold_in, index.kinds))
        wanted = ratings.user_ids
    if listed := [*users, *_read_lines(users_file, layout.encoding)]:
        wanted = index.users.parse(listed, "user")
        _warn_of_unknown(wanted, index.users, "user", "gets the general list")
    if candidates is not None:
        offered = index.items.parse(_read_lines(candidates, layout.encoding), "item")
        _warn_of_unknown(offered, index.items, "candidate", "is passed over")

    lists = fitted.recommend(
        wanted,
        top,
        exclude_seen=not include_seen,
        candidates=offered,
        min_ratings=min_ratings,
        popularity=popularity,
    )
    destination.write(lists.to_dict())


def _read_lines(path: Path | None, encoding: str) -> list[str]:
    if path is None:
        return []
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path}: {error}; check --encoding") from None
    if not (lines := [line.strip() for line in text.split("\n") if line.strip()]):
        raise ValueError(f"{path} holds no ids")
    return lines


def _warn_of_unknown(ids: "Array", known: "Vocabulary", name: str, fate: str) -> None:
    if len(unknown := ids[known.lacks(ids)]):
        others = f" (and {len(unknown) - 1:,} more)" if len(unknown) > 1 else ""
        warnings.warn(f"the unknown {name} {unknown[0]!r}{others} {fate}", stacklevel=1)
