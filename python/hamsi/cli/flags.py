"""Spells Python's settings as the command line's options."""

from collections.abc import Container
from dataclasses import fields
from typing import Annotated, Any

from cyclopts import Parameter

from hamsi.errors import Setting

Switch = Annotated[bool, Parameter(negative="", show_default=False)]
Repeated = Annotated[tuple[str, ...], Parameter(negative="", show_default=False)]

# These options are not named after their Python arguments.
_OPTION_NAMES = {
    "n_jobs": "threads",
    "random_state": "seed",
    "n": "top",
    "hidden_layer_sizes": "hidden",
    "fit_intercept": "intercept",
    "early_stopping": "patience",
    "value": "rating-column",
    **{role: f"{role}-column" for role in ("user", "item", "weight", "timestamp")},
}
# These values have an option of their own.
_FLAGS = {
    Setting("exclude_seen", "False"): "--include-seen",
    Setting("timestamp", "False"): "--no-timestamp",
}


def as_option(setting: Setting) -> str:
    """Spell a setting as its option: `decimal=','` is `--decimal ','`."""
    if setting in _FLAGS:
        return _FLAGS[setting]
    name = _OPTION_NAMES.get(setting.name, setting.name.replace("_", "-"))
    if setting.value == "False":
        return f"--no-{name}"
    return f"--{name}" if setting.value in (None, "", "True") else f"--{name} {setting.value}"


def given(options: Any) -> dict[str, Any]:
    """Return the options in a dataclass that differ from their defaults, by their Python names."""
    values = {each: getattr(options, each.name) for each in fields(options)}
    return {each.name: value for each, value in values.items() if value != each.default}


def refuse(model: str, options: dict[str, Any], but: Container[str] = ()) -> None:
    """Raise if any of these options was given, unless it is one that the model does have."""
    for name in (name for name in options if name not in but):
        flag = as_option(Setting(name, "False" if options[name] is False else None))
        article = "an" if model.startswith(("svm", "mlp", *"aeiou")) else "a"
        raise ValueError(f"{flag} is not an option of {article} {model} model")
