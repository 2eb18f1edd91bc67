"""`hamsi recommend`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from hamsi.cli.ratings import as_factorization, id_kinds, is_unknown, parse_ids
from hamsi.cli.reading import RatingsLayout
from hamsi.cli.writing import Destination

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hamsi.recommenders.factorization.factors import Side


def recommend(
    model: Path,
    /,
    *users: str,
    top: Annotated[int, Parameter(alias="-n")] = 10,
    users_file: Path | None = None,
    fold_in: Path | None = None,
    candidates: Path | None = None,
    min_ratings: int = 0,
    popularity: float = 1.0,
    include_seen: Annotated[bool, Parameter(negative="", show_default=False)] = False,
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
        popularity: How much an item's number of ratings adds to its score. 0 ranks by the
            predicted rating alone, which favours obscure items.
        include_seen: Also list items that the user has rated.
        threads: The default is every core that the process may use.
    """
    from hamsi.registry import load_plain

    destination.check(model, users_file, fold_in, candidates)
    fitted = as_factorization(load_plain(model))
    fitted.n_jobs = threads
    if fitted.parameters_.seen is None and not include_seen:
        raise ValueError(f"{model} does not say who rated what, so it needs --include-seen")
    user_kind, item_kind = kinds = id_kinds(fitted)

    wanted = None
    if fold_in is not None:
        arrivals = layout.read_ratings(fold_in, kinds)
        fitted.fold_in(arrivals)
        wanted = arrivals.user_ids
    if listed := [*users, *_read_lines(users_file, layout.encoding)]:
        wanted = parse_ids(listed, user_kind, "user")
        _warn_of_unknown(wanted, fitted.parameters_.users, "user", "gets the general list")
    offered = None
    if candidates is not None:
        offered = parse_ids(_read_lines(candidates, layout.encoding), item_kind, "item")
        _warn_of_unknown(offered, fitted.parameters_.items, "candidate", "is passed over")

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


def _warn_of_unknown(ids: "NDArray[Any]", side: "Side", name: str, fate: str) -> None:
    if len(unknown := ids[is_unknown(ids, side.vocabulary)]):
        others = f" (and {len(unknown) - 1:,} more)" if len(unknown) > 1 else ""
        warnings.warn(f"the unknown {name} {unknown[0]!r}{others} {fate}", stacklevel=1)
