"""Settings as users type them."""

import re
import types
import typing
from typing import Any

from boneax.errors import UsageError
from boneax.settings.section import Flag, Section

_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false"}


def parse(flag: Flag, text: str) -> Any:
    """Items of a list are joined by commas or, unless they are free text, by plus signs."""
    kind: Any = flag.field.type
    if typing.get_origin(kind) is tuple:
        kind = typing.get_args(kind)[0]
        free_text = kind is str and not flag.field.metadata["choices"]
        items = re.split("," if free_text else r",|(?<!\d[eE])\+", text)
        return tuple(_item(flag.name, kind, item.strip()) for item in items if item.strip())
    if isinstance(kind, types.UnionType):
        return _item(flag.name, typing.get_args(kind)[0], text) if text else None
    return _item(flag.name, kind, text)


def _item(name: str, kind: Any, text: str) -> Any:
    try:
        return _TRUTH[text.lower()] if kind is bool else kind(text) if kind in _KINDS else text
    except (KeyError, ValueError):
        raise UsageError(f"--{name}={text} can't be read: give {_KINDS[kind]}.") from None


def alternatives(option: str, given: str, *sections: Section) -> list[tuple[str, str, Any]]:
    """From FLAG=a,b: the flag's name with each value, as typed and as parsed."""
    flags = {flag.name: flag for section in sections for flag in section.flags()}
    name, _, values = given.removeprefix("--").partition("=")
    if name not in flags or flags[name].field.metadata["repeatable"] or not values:
        raise UsageError(
            f"--{option}={given} can't be run: write --{option}=FLAG=a,b with the flag of a stage."
        )
    return [(name, value, parse(flags[name], value)) for value in map(str.strip, values.split(","))]


def spell(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(spell, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def flag_file(settings: Section) -> str:
    """Every setting, but for where the results go."""
    lines = []
    for flag in settings.flags():
        if flag.name not in ("out", "overwrite"):
            values = ["", *flag.value] if flag.field.metadata["repeatable"] else [flag.value]
            lines += [f"--{flag.name}={spell(value)}\n" for value in values]
    return "".join(lines)
