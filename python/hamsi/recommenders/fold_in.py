"""Adds ratings to fitted factors by solving only the rows that they touch."""

import numpy as np

from hamsi._native import core
from hamsi._types import Codes, Mask
from hamsi.data.ratings import Ratings
from hamsi.recommenders.factors import FactorRows, Factors, Side
from hamsi.recommenders.history import ItemLists, empty_lists, flatten
from hamsi.recommenders.index import Index, NewRatings
from hamsi.training.hold_out import Role


def fold_in(model: Factors, index: Index, new: NewRatings, team: core.Team) -> None:
    """Fit users to their ratings of known items, then new items, then new users to those too."""
    ratings, facts = new.ratings, model.facts
    users, items = ratings.user_column.codes, ratings.item_column.codes
    is_new_item = new.items >= len(model.items)
    of_new_item, by_new_user = is_new_item[items], (new.users >= len(model.users))[users]
    penalty = core.PenaltyRule(facts.per_row, facts.per_rating, facts.bias)
    rule = core.FoldInRule(penalty, facts.has_biases, facts.scale, facts.mean_weight)

    def solve(
        start: FactorRows,
        own: Codes,
        fixed: FactorRows,
        others: Codes,
        chosen: Mask,
        earlier: ItemLists | None = None,
    ) -> FactorRows:
        """Move the rows in `start` to fit the chosen ratings, with the other side held fixed."""
        if not chosen.any():
            return start
        weights = None if ratings.weights is None else ratings.weights[chosen]
        sizes = len(start[1]), len(fixed[1])
        view = core.Ratings(own[chosen], others[chosen], ratings.values[chosen], weights, *sizes)
        lists = earlier or empty_lists(sizes[0])
        return core.FactorModel(*start, *fixed, facts.offset).fold_in(rule, view, lists, team)

    earlier = None
    if not (of_new_item | by_new_user).all():
        earlier = _earlier_items(index, new, team)
    known_items = model.items.factors, model.items.biases
    start = model.users.rows(new.users)
    user_rows = solve(start, users, known_items, new.items[items], ~of_new_item, earlier)
    if is_new_item.any():
        item_rows = solve(model.items.rows(new.items), items, user_rows, users, of_new_item)
        user_rows = solve(user_rows, users, item_rows, items, by_new_user)
        model.items.put(new.items[is_new_item], *(rows[is_new_item] for rows in item_rows))
    model.users.put(new.users, *user_rows)


def _earlier_items(index: Index, new: NewRatings, team: core.Team) -> ItemLists:
    """Return the items that each user's present row was fitted to."""
    if index.history is None:
        raise ValueError(
            "to add ratings of known items by known users, the model needs its seen items, "
            "but they were left out of its file"
        )
    starts, ends, items = index.history.lists(
        new.ratings.user_ids, index.items, Role.TRAINING, team
    )
    # The history may also have users and items without rows, from held-out or earlier data.
    lists = starts, np.where(new.users < len(index.users), ends, starts), items
    if len(index.history.items) == len(index.items):
        return lists
    users, items = flatten(lists)
    counts = core.count_codes(users[items < len(index.items)], len(starts))
    return counts.cumsum() - counts, counts.cumsum(), items[items < len(index.items)]


def with_new_rows(
    model: Factors, index: Index, ratings: Ratings, team: core.Team
) -> tuple[Factors, Index]:
    """Return a copy of a model that also has rows for the ids that only these ratings have."""
    with index.lock:
        users, items = index.find(ratings.user_column, ratings.item_column, team)
        is_new = (users == len(model.users)) | (items == len(model.items))
        sides = [Side(side.factors, side.biases) for side in (model.users, model.items)]
        grown = Factors(sides[0], sides[1], model.facts)
        ids = Index(index.users.fixed(), index.items.fixed(), index.item_counts, index.mean_rating)
    if is_new.any():
        fold_in(grown, ids, new := ids.code(ratings[is_new], team), team)
        ids.add(new, items_changed=False)
    return grown, ids
