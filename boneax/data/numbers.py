"""Numbers as people write them: with either decimal mark, grouped thousands, and many words for a gap."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from boneax.data.tables import Table
from boneax.errors import UsageError

GAPS = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "?", "-", "--", "–", "—", "."}


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} '’\u00a0\u202f]\d{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?(?:\s?%)?")


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_TO_PLAIN = {
    "point": str.maketrans("−", "-", ", '’\u00a0\u202f"),
    "comma": str.maketrans("−,", "-.", ". '’\u00a0\u202f"),
}


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether at least half of the first filled cells are numbers. Any others are then mistakes."""
    filled = [cell for cell in cells if cell.lower() not in GAPS][:200]
    numbers = sum(any(pattern.fullmatch(cell) for pattern in _PATTERNS.values()) for cell in filled)
    return bool(filled) and 2 * numbers >= len(filled)


def decimal_mark(table: Table, headers: Sequence[str]) -> str:
    """The mark of the first number that can be read only one way. 1,234 alone settles nothing."""
    doubtful = None
    for header in headers:
        for row, cell in enumerate(table.columns[header]):
            if "," in cell or "." in cell:
                marks = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]
                if len(marks) == 1:
                    return marks[0]
                if marks and ("," in cell or table.delimiter == ";"):
                    doubtful = doubtful or f"{table.where(row)} has '{cell}' in column '{header}'"
    if doubtful:
        raise UsageError(f"{doubtful}, which can be read two ways: give --decimal=point or --decimal=comma.")
    return "point"


def parse_column(table: Table, header: str, mark: str) -> Float[np.ndarray, " rows"]:
    """The column's numbers, with NaN for gaps."""
    cells = table.columns[header]
    values = _plain_numbers(cells) if mark == "point" else None
    if values is None:
        values = np.array([_number(cell, mark) for cell in cells])
    if wrong := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max).tolist():
        raise UsageError(
            f"{table.where(wrong[0])} has '{cells[wrong[0]][:40]}' in column '{header}', not a finite number "
            f"with a decimal {mark}: correct or empty the cell, or give --ignore_columns."
        )
    return values


def _plain_numbers(cells: Sequence[str]) -> Float[np.ndarray, " rows"] | None:
    """The quick way, for a column that a program wrote."""
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None


def _number(cell: str, mark: str) -> float:
    """Infinite if the cell is neither a number nor a gap."""
    if not _PATTERNS[mark].fullmatch(cell):
        return np.nan if cell.lower() in GAPS else np.inf
    value = float(cell.translate(_TO_PLAIN[mark]).removesuffix("%"))
    return value / 100 if cell.endswith("%") else value
