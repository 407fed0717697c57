"""What a group of settings is: checked when made, and addressable by flat flag names."""

import dataclasses
import math
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from boneax.errors import UsageError


def setting(
    default: Any,
    help: str,
    *,
    flag: str = "",
    repeatable: bool = False,
    choices: Sequence[str] = (),
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> Any:
    """A dataclass field that becomes a flag. The limits apply to each item of a tuple."""
    limits = {"at least": at_least, "above": above, "at most": at_most, "below": below}
    limits = {word: limit for word, limit in limits.items() if limit is not None}
    metadata = {"help": help, "flag": flag, "repeatable": repeatable, "choices": choices, "limits": limits}
    return dataclasses.field(default=default, metadata=metadata)


_WITHIN = {"at least": float.__ge__, "above": float.__gt__, "at most": float.__le__, "below": float.__lt__}


class Flag(NamedTuple):
    name: str
    value: Any
    field: dataclasses.Field
    section: str


@dataclasses.dataclass(frozen=True)
class Section:
    """Settings that belong together. Sections nest. A flag is `prefix` and a field's name, or its `flag`."""

    prefix: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if typing.get_origin(field.type) is tuple:  # a list or a lone item will do
                value = (
                    tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
                )
                object.__setattr__(self, field.name, value)
            if field.metadata and value is not None:
                for item in value if isinstance(value, tuple) else (value,):
                    _check(self._flag_name(field), item, field.metadata)

    def _flag_name(self, field: dataclasses.Field) -> str:
        return field.metadata.get("flag") or self.prefix + field.name

    def flags(self) -> Iterator[Flag]:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Section):
                yield from value.flags()
            else:
                yield Flag(self._flag_name(field), value, field, self.__doc__ or "")

    def as_flags(self) -> dict[str, Any]:
        return {flag.name: flag.value for flag in self.flags()}

    def with_flags(self, **values: Any) -> Self:
        """A copy with the given flags changed, however deeply they are nested."""
        if unknown := sorted(values.keys() - self.as_flags().keys()):
            raise UsageError(f"There is no setting --{unknown[0]}: see --help.")
        changes: dict[str, Any] = {}
        for field in dataclasses.fields(self):
            current, name = getattr(self, field.name), self._flag_name(field)
            if isinstance(current, Section):
                inner = values.keys() & current.as_flags().keys()
                changes[field.name] = current.with_flags(**{key: values[key] for key in inner})
            elif name in values:
                changes[field.name] = values[name]
        return dataclasses.replace(self, **changes)


def _check(name: str, value: Any, rules: Mapping[str, Any]) -> None:
    if rules["choices"] and isinstance(value, str) and value not in rules["choices"]:
        raise UsageError(
            f"--{name}={value} is unknown: choose from {', '.join(filter(None, rules['choices']))}."
        )
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"--{name}={value} is not a finite number: give one.")
    if not all(_WITHIN[word](float(value), limit) for word, limit in rules["limits"].items()):
        allowed = " and ".join(f"{word} {limit:g}" for word, limit in rules["limits"].items())
        raise UsageError(f"--{name}={value} is out of range: give a value {allowed}.")
