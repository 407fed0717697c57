"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """UTF-8. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in itertools.chain([header], rows))
    return text.getvalue().encode(errors="backslashreplace")


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-]\d+(\.\d+)?([eE][+-]?\d+)?", cell) else cell
