"""CSV, TSV and xlsx as spreadsheets save them, read as text."""

import csv
import dataclasses
import io
import itertools
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from boneax.data.text import compact, folded, listed
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".txt", ".xls", ".ods")
MAX_TABLE_BYTES = 200_000_000
MAX_CELLS = 20_000_000

# The headers that give a column its role, in `compact` form. The first wins over the others.
ROLES = {
    "image": (
        "image",
        "imagepath",
        "imagefile",
        "imagename",
        "imageid",
        "path",
        "filepath",
        "file",
        "filename",
    ),
    "label": ("label", "labels", "class", "classification", "target"),
    "patient": ("patient", "patientid", "patientno", "patientnumber", "subject", "subjectid", "mrn"),
    "accession": ("accession", "accessionnumber", "accessionno"),
    "study": ("study", "studyid"),
    "slide": ("slide", "slideid"),
}
_DELIMITERS = "\t;,|"
_TOP_ROWS = 50  # The header and the delimiter are sought in these.
_PADDING = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff"

Row = tuple[int, list[str]]


@dataclasses.dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, Sequence[str]]
    row_numbers: Sequence[int]  # as a spreadsheet shows them
    delimiter: str = ""
    notes: tuple[str, ...] = ()

    def where(self, row: int) -> str:
        return f"Row {self.row_numbers[row]} of {self.path.name}"

    def named(self, name: str) -> str | None:
        """The header that a user means by `name`."""
        matches = (
            header for form in (folded, compact) for header in self.columns if form(header) == form(name)
        )
        return next(matches, None)

    def required(self, name: str, flag: str) -> str:
        if header := self.named(name):
            return header
        raise UsageError(
            f"{self.path.name} has no column '{name}': choose --{flag} from {listed(list(self.columns), 20)}."
        )

    def candidates(self, role: str) -> list[str]:
        """The headers that suggest a role, the likeliest first."""
        return [header for name in ROLES[role] for header in self.columns if compact(header) == name]

    def adding(self, *notes: str, **columns: Sequence[str]) -> Self:
        return dataclasses.replace(self, columns=self.columns | columns, notes=self.notes + notes)


def read_table(path: Path, settings: DataSettings) -> Table:
    """The cells under the header, stripped. Titles above it, blank rows and empty columns are passed over."""
    chosen = (settings.image_column, settings.label_column, settings.patient_column)
    expected = {*itertools.chain(*ROLES.values()), *(compact(name) for name in chosen if name)}
    if not path.is_file():
        raise UsageError(f"There is no table {path}: check the path.")
    if path.suffix.lower() in (".xls", ".ods"):
        raise UsageError(f"{path.name} is in a format that is not read: save it as xlsx or CSV.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        delimiter = ""
        rows, notes = _workbook_rows(path, expected)
    else:
        rows, delimiter = text_rows(path, settings)
        notes = []
    if len(rows) < 2 or (start := _header_position(rows, expected)) == len(rows) - 1:
        raise UsageError(f"{path.name} has no rows under a header: give a header and a row for each case.")
    if start:
        notes.append(f"The header of {path.name} is row {rows[start][0]}; what is above it was passed over.")
    header = rows[start][1]
    body = [row for row in rows[start + 1 :] if row[1] != header]  # Joined exports repeat their header.
    if not body:
        raise UsageError(f"{path.name} has only its header: give a row for each case.")
    if delimiter and (short := [str(number) for number, cells in body if len(cells) < len(header)]):
        notes.append(f"Rows of {path.name} that end early, taken to end in gaps: {listed(short)}.")
    return Table(path, _columns(path, header, body), [number for number, _ in body], delimiter, tuple(notes))


def text_rows(path: Path, settings: DataSettings) -> tuple[list[Row], str]:
    """The numbered rows of a CSV or TSV file that aren't blank, and its delimiter."""
    _check_bytes(path, path.stat().st_size)
    try:
        text = path.read_text(encoding=settings.table_encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        raise UsageError(
            f"{path.name} is not {settings.table_encoding} text: save it as CSV UTF-8, "
            "or give --table_encoding (such as cp1252 or utf-16)."
        )
    lines = text.split("\n")
    top = list(itertools.islice(filter(str.strip, lines), _TOP_ROWS))
    reader = None
    try:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _rows_of_equal_width(top, delimiter))
        _check_cells(path, text.count(delimiter) + len(lines))
        reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
        rows = _filled_rows(path, reader)
    except csv.Error as error:
        line = reader.line_num if reader else 1
        raise UsageError(
            f"{path.name} is not a table near line {line} ({error}): save it again as CSV."
        ) from None
    if rows and rows[-1][1][-1].count("\n") and text.count('"') % 2:
        raise UsageError(f"Row {rows[-1][0]} of {path.name} opens a quote that never closes: close it.")
    return rows, delimiter


def _rows_of_equal_width(lines: list[str], delimiter: str) -> int:
    widths = Counter(len(cells) for cells in csv.reader(lines, delimiter=delimiter) if len(cells) > 1)
    count = max(widths.values(), default=0)
    return count if 2 * count >= len(lines) or count > 1 else 0


def _filled_rows(path: Path, rows: Iterable[Sequence[str]]) -> list[Row]:
    filled, cells_seen = [], 0
    for number, row in enumerate(rows, 1):
        cells_seen += len(row) or 1
        _check_cells(path, cells_seen)
        if any(cells := [cell.strip(_PADDING) for cell in row]):
            filled.append((number, cells))
    return filled


def _workbook_rows(path: Path, expected: set[str]) -> tuple[list[Row], list[str]]:
    """The first visible sheet with an expected header, or else the first that has anything in it."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_bytes(path, sum(member.file_size for member in archive.infolist()))
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        sheets = {sheet.title: rows for sheet in visible if (rows := _filled_rows(path, _sheet_text(sheet)))}
    except UsageError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise UsageError(
            f"{path.name} is damaged or not a workbook: save it again as xlsx or CSV."
        ) from error
    if len(sheets) < 2:
        return next(iter(sheets.values()), []), []
    title = max(
        sheets, key=lambda title: any(_is_expected(row, expected) for row in sheets[title][:_TOP_ROWS])
    )
    return sheets[title], [f"Of the {len(sheets)} sheets in {path.name}, only '{title}' was read."]


def _sheet_text(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a wrong extent, which would cut rows off.
    return ([_cell_text(cell) for cell in row] for row in sheet.iter_rows())


def _cell_text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and float(value).is_integer():
        # An id shown as 007 is the number 7 in the format 000.
        return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if value is None else str(value)


def _is_expected(row: Row, expected: set[str]) -> bool:
    return any(compact(cell) in expected for cell in row[1])


def _header_position(rows: list[Row], expected: set[str]) -> int:
    """The first row that is about as full as the table's, or rather one with an expected name."""
    filled = [sum(map(bool, cells)) for _, cells in rows[:_TOP_ROWS]]
    full = [position for position, count in enumerate(filled) if 2 * count > max(filled)]
    return next((position for position in full if _is_expected(rows[position], expected)), full[0])


def _columns(path: Path, header: list[str], body: list[Row]) -> dict[str, Sequence[str]]:
    _check_cells(path, len(header) * len(body))
    for number, cells in body:
        if any(cells[len(header) :]):
            raise UsageError(
                f"Row {number} of {path.name} has more cells than the header's {len(header)}: "
                "name every column, and put quotes round any value that holds the delimiter."
            )
    padded = [cells[: len(header)] + [""] * (len(header) - len(cells)) for _, cells in body]
    named = [
        (" ".join(name.split()) or f"unnamed {position}", cells)
        for position, (name, cells) in enumerate(zip(header, zip(*padded, strict=True), strict=True), 1)
        if name or any(cells)
    ]
    if repeated := [name for name, count in Counter(folded(name) for name, _ in named).items() if count > 1]:
        raise UsageError(f"{path.name} has more than one column named '{repeated[0]}': rename one.")
    return dict(named)


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise UsageError(f"{path.name} holds over {MAX_TABLE_BYTES:,} bytes: give fewer rows or columns.")


def _check_cells(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise UsageError(f"{path.name} has over {MAX_CELLS:,} cells: give fewer rows or columns.")
