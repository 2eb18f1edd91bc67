"""Text from users' data, made safe to show in a report."""

import re

# What could begin markup, a link or a new cell. An underscore inside a word cannot.
_MARKUP = r"[\\`*\[\]<>|~&$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."


def as_one_line(text: str) -> str:
    """With one space for each run of blanks and control characters."""
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())


def as_markdown(text: str) -> str:
    """One line in which nothing acts as markup, in GitHub's dialect."""
    return re.sub(_MARKUP, r"\\\g<0>", as_one_line(text))
