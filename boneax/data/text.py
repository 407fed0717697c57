"""How names that people type are compared and shown."""

import unicodedata
from collections import Counter
from collections.abc import Sequence


def folded(text: str) -> str:
    """Without letter case, stray spaces, or the differences between ways to encode one letter."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def compact(text: str) -> str:
    """Letters and digits alone, so that `Patient ID` is `patient_id`."""
    return "".join(filter(str.isalnum, folded(text)))


def one_spelling(values: Sequence[str]) -> list[str]:
    """Give values that differ only in case, spacing or a final full stop their commonest spelling."""
    counts = Counter(values)
    commonest: dict[str, str] = {}
    for value, _ in counts.most_common():
        commonest.setdefault(gist(value), " ".join(value.split()))
    spelling = {value: commonest[gist(value)] for value in counts}
    return [spelling[value] for value in values]


def gist(value: str) -> str:
    return folded(value).removesuffix(".")


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few names, for a one-line message."""
    shown = ", ".join(" ".join(name.split())[:80] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
