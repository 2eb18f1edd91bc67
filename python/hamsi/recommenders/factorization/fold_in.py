"""Adds ratings to a fitted model by solving only the rows that they touch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi.data.ids import Codes, IdColumn, Vocabulary
from hamsi.data.ratings import Ratings
from hamsi.recommenders.factorization.factors import Factors, Floats, Side
from hamsi.recommenders.factorization.seen import Stretches, nothing_seen

Rows = tuple[Floats, Floats]


@dataclass(frozen=True)
class _Arrivals:
    """The users or the items of some new ratings.

    Attributes:
        rows: For each rating, its place among the distinct ids.
        codes: For each distinct id, its code in the model once the new ones are appended.
        new: For each distinct id, whether the model lacks it.
    """

    ids: NDArray[Any]
    rows: Codes
    codes: Codes
    new: NDArray[np.bool_]

    @classmethod
    def of(cls, column: IdColumn, side: Side, name: str, team: core.Team) -> "_Arrivals":
        codes = side.vocabulary.translate(column.vocabulary, name, team)
        new = codes == len(side)
        codes[new] += np.arange(np.count_nonzero(new), dtype=np.int32)
        return cls(column.vocabulary.ids, column.codes, codes, new)


def fold_in(model: Factors, ratings: Ratings, team: core.Team) -> None:
    """Fit users to their ratings of known items, then new items, then new users to those too."""
    with model.lock:
        users = _Arrivals.of(ratings.user_column, model.users, "user", team)
        items = _Arrivals.of(ratings.item_column, model.items, "item", team)
        of_new_item, by_new_user = items.new[items.rows], users.new[users.rows]
        if model.seen is None and not (of_new_item | by_new_user).all():
            raise ValueError(
                "to add ratings of known items by known users, the model needs its seen items, "
                "but they were left out of its file"
            )

        def solve(
            own: _Arrivals,
            start: Rows,
            others: Codes,
            fixed: Rows,
            chosen: NDArray[np.bool_],
            earlier: Stretches,
        ) -> Rows:
            if not chosen.any():
                return start
            weights = None if ratings.weights is None else ratings.weights[chosen]
            view = core.Ratings(
                own.rows[chosen],
                others[chosen],
                ratings.values[chosen],
                weights,
                len(own.ids),
                len(fixed[1]),
            )
            return core.FactorModel(*start, *fixed, model.facts.offset).fold_in(
                _rule(model), view, earlier, team
            )

        item_codes = items.codes[items.rows]
        earlier = model.seen.of(users.codes) if model.seen else nothing_seen(len(users.ids))
        known_items = model.items.factors, model.items.biases
        user_rows = solve(
            users, model.users.rows(users.codes), item_codes, known_items, ~of_new_item, earlier
        )
        if items.new.any():
            item_rows = solve(
                items,
                model.items.rows(items.codes),
                users.rows,
                user_rows,
                of_new_item,
                nothing_seen(len(items.ids)),
            )
            user_rows = solve(
                users, user_rows, items.rows, item_rows, by_new_user, nothing_seen(len(users.ids))
            )
            model.items.append(items.ids[items.new], *(part[items.new] for part in item_rows))
            model.item_counts = np.append(model.item_counts, np.bincount(items.rows)[items.new])
            model.catalogs.clear()

        model.users.append(users.ids[users.new], *(part[users.new] for part in user_rows))
        model.users.replace(users.codes, *user_rows)
        if model.seen:
            model.seen.add(users.codes, users.rows, item_codes, team)


def with_new_rows(model: Factors, ratings: Ratings, team: core.Team) -> Factors:
    """A copy of the model that also has rows for the users and items that only `ratings` have."""
    with model.lock:
        users, items = model.find(ratings.user_column, ratings.item_column, team)
        new = (users == len(model.users)) | (items == len(model.items))
        sides = [
            Side(Vocabulary(side.vocabulary.ids), side.factors, side.biases)
            for side in (model.users, model.items)
        ]
        grown = Factors(sides[0], sides[1], model.facts, model.item_counts, None)
    if new.any():
        fold_in(grown, ratings[new], team)
    return grown


def _rule(model: Factors) -> core.FoldInRule:
    facts = model.facts
    penalty = core.PenaltyRule(facts.per_row, facts.per_rating, facts.bias)
    return core.FoldInRule(penalty, facts.has_biases, facts.scale, facts.mean_weight)
