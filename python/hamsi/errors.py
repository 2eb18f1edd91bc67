"""Errors and warnings that carry the settings they name as data.

Python shows a setting as an argument, such as `decimal=','`. The command line shows the same
message with its own option in that place, and never has to search the text for it.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    """A mention of a setting in a message.

    Attributes:
        name: The argument's name in Python.
        value: The value to suggest, as Python code. "" shows `name=`, and None only the name.
    """

    name: str
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


class Message(Exception):
    """An exception whose arguments are the parts of its text: settings, messages and the rest."""

    def spelled(self, spell: Callable[[Setting], str]) -> str:
        """Return the text, with each setting as `spell` writes it."""
        texts = (part.spelled(spell) if isinstance(part, Message) else part for part in self.args)
        return "".join(spell(text) if isinstance(text, Setting) else str(text) for text in texts)

    def __str__(self) -> str:
        return self.spelled(str)


class SettingError(Message, ValueError):
    """An error that names the setting that is wrong, or the one that would help."""


class SettingTimeout(Message, TimeoutError):
    """A limit on time that was too short for any work to be done."""


class SettingWarning(Message, UserWarning):
    """A warning that names a setting."""
