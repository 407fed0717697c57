"""absl flags made from a command's settings, with one `FlagValues` a command."""

import itertools
import textwrap
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from absl import flags

from boneax.errors import UsageError
from boneax.settings import text
from boneax.settings.section import Flag, Section


def _with_presets(argument: str) -> str:
    """flags/NAME.flags means the installed preset wherever there is no such file."""
    path = Path(argument.removeprefix("--flagfile="))
    if argument.startswith("--flagfile=") and not path.exists() and path.parent == Path("flags"):
        package = Path(str(files("boneax")))
        return next(
            (f"--flagfile={root / path}" for root in (package, package.parent) if (root / path).exists()),
            argument,
        )
    return argument


def parse[Settings: Section](defaults: Settings, arguments: Sequence[str]) -> Settings:
    values, known = flags.FlagValues(), {flag.name: flag for flag in defaults.flags()}
    for name, flag in known.items():
        define = flags.DEFINE_multi_string if flag.field.metadata["repeatable"] else flags.DEFINE_string
        if flag.field.type is bool:
            flags.DEFINE_bool(name, None, "", values)
        else:
            define(name, None, "", values)
    try:
        _, *loose = values(["boneax", *map(_with_presets, arguments)])
    except flags.Error as error:
        raise UsageError(
            f"{' '.join(str(error).removeprefix('ERROR:: ').split()).rstrip('.')}. See --help."
        ) from error
    if loose:
        raise UsageError(f"'{loose[0]}' is not a flag: write settings as --name=value, and see --help.")
    given = {name: _value(flag, values[name].value) for name, flag in known.items() if values[name].present}
    return defaults.with_flags(**given)


def _value(flag: Flag, given: Any) -> Any:
    if isinstance(given, list):  # an empty value clears the earlier ones, such as a preset's
        return tuple(itertools.takewhile(bool, reversed(given)))[::-1]
    return given if isinstance(given, bool) else text.parse(flag, given)


def manual(defaults: Section) -> str:
    """Every flag with its default, under its section's title."""
    sections: dict[str, list[str]] = {}
    for flag in defaults.flags():
        choices = flag.field.metadata["choices"]
        described = flag.field.metadata["help"] + (
            f" From: {', '.join(filter(None, choices))}." if choices else ""
        )
        lines = textwrap.wrap(described, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
        sections.setdefault(flag.section, []).extend([f"  --{flag.name}={text.spell(flag.value)}", *lines])
    body = "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items())
    return f"{body}\n\n--flagfile=FILE reads flags from a file, one a line. Later flags win."
