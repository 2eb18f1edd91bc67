"""Recognizes which column of a table holds what."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Literal

from hamsi.errors import Setting, SettingError

Role = Literal["user", "item", "value", "weight", "timestamp"]
ColumnChoice = str | int | None

PAIR_ROLES: tuple[Role, ...] = ("user", "item")
RATING_ROLES: tuple[Role, ...] = ("user", "item", "value")

# A wider table is more likely a matrix or a table of features than a list of ratings.
MAX_COLUMNS_BY_POSITION = 6
_MOST_LISTED = 20

_ID = r"s?(id|ids|idx|index|no|number)?"
# Weights change the fit, so a column is never taken for them unless the caller names it.
_USUAL_NAMES: dict[Role, str] = {
    "user": rf"(user|customer|reviewer|member){_ID}|uid",
    "item": rf"(item|movie|product|book|joke|film|anime|business){_ID}|iid|asin|isbn",
    "value": r"(book|user|star|review)?(rating|score|value|star)s?|overall",
    "timestamp": r"(rating|review|unixreview)?(timestamps?|time|date(time)?)|ts|(created|rated)at",
}
_ROW_LABELS = r"|unnamed0|index"


def role_of(name: str) -> Role | None:
    """Return the role that a column of this name usually has, in any case and punctuation."""
    bare = _bare(name)
    return next((role for role, usual in _USUAL_NAMES.items() if re.fullmatch(usual, bare)), None)


def _bare(name: str) -> str:
    """Return the name's letters and digits, without a closing remark such as "(1-5)"."""
    return re.sub(r"\([^()]*\)\s*$|[\W_]", "", name.casefold())


def find_columns(
    names: Sequence[str], required: Sequence[Role], chosen: Mapping[Role, ColumnChoice]
) -> dict[Role, int]:
    """Return each role's position: as chosen, else by its usual name, else by the usual order."""
    found = {
        role: locate_column(names, choice, role)
        for role, choice in chosen.items()
        if choice is not None
    }
    if len(set(found.values())) < len(found):
        raise ValueError(f"one column was chosen for two roles: {dict(chosen)}")
    usual = [role_of(name) for name in names]
    for role in _USUAL_NAMES:
        matches = [i for i, its in enumerate(usual) if its == role and i not in found.values()]
        if role in found or not matches:
            continue
        if len(matches) > 1 and role in required:
            rivals = " and ".join(repr(names[i]) for i in matches)
            problem = f"both {rivals} could hold the {role}; choose one with "
            raise SettingError(problem, Setting(role, ""))
        found[role] = matches[0]
    return found | _place_the_rest(names, required, found)


def locate_column(names: Sequence[str], choice: str | int, setting: str | None = None) -> int:
    """Return the position of a column that the argument `setting` chose, by position or name."""
    is_position = isinstance(choice, Integral) and not isinstance(choice, bool)
    if is_position and 0 <= int(choice) < len(names):
        return int(choice)
    for spelling in (str, str.casefold):
        matches = [i for i, name in enumerate(names) if spelling(name) == spelling(str(choice))]
        if len(matches) == 1:
            return matches[0]
    shown = repr(choice) if setting is None else Setting(setting, repr(choice))
    raise SettingError(shown, f" does not name one of the columns {listed(names)}")


def _place_the_rest(
    names: Sequence[str], required: Sequence[Role], found: Mapping[Role, int]
) -> dict[Role, int]:
    missing = [role for role in required if role not in found]
    order = list(range(len(names)))
    # pandas and R write their row labels as a first column.
    if len(names) > len(required) and 0 not in found.values():
        order = order[1:] if re.fullmatch(_ROW_LABELS, _bare(names[0])) else order
    free = [i for i in order if i not in found.values()]
    in_usual_order = all(
        order[i : i + 1] == [found[role]] for i, role in enumerate(required) if role in found
    )
    unclear = len(free) > 1 and (not in_usual_order or len(order) > MAX_COLUMNS_BY_POSITION)
    if len(free) < len(missing) or (missing and unclear):
        hints = [part for role in missing for part in (", ", Setting(role, ""))][1:]
        roles = " and the ".join(missing)
        problem = f"cannot tell which of the columns {listed(names)} holds the {roles}"
        raise SettingError(problem, "; choose with ", *hints)
    return dict(zip(missing, free, strict=False))


def listed(names: Sequence[str]) -> str:
    """List names for a message. A long list shows both ends, since that is where labels are."""
    shown, half = [repr(name[:40]) for name in names], _MOST_LISTED // 2
    if len(shown) > _MOST_LISTED:
        shown[half:-half] = [f"and {len(shown) - _MOST_LISTED:,} more"]
    return f"[{', '.join(shown)}]"
