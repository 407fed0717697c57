"""Settings that name a built-in, or the user's own object as `module:name`."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from boneax.errors import UsageError


def resolve(flag: str, value: Any, built_in: Mapping[str, Any]) -> Any:
    """The object that `value` names. Anything but a string is the object itself."""
    if not isinstance(value, str):
        return value
    if value in built_in:
        return built_in[value]
    if ":" not in value:
        raise UsageError(
            f"--{flag}={value} is unknown: choose from {', '.join(built_in)}, or give module:name."
        )
    try:
        return pkgutil.resolve_name(value)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"--{flag}={value} can't be imported ({error}): check module:name.") from error
