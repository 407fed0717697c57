"""A table with a row a patient or an accession, joined to a folder of DICOM files by the ids inside them."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from boneax.data import dicom
from boneax.data.dataset import Dataset, text_columns
from boneax.data.files import list_files
from boneax.data.tables import Table
from boneax.data.text import folded, listed
from boneax.errors import UsageError


def join_dicom(
    table: Table, keys: Mapping[str, str], label: str | None, root: Path
) -> tuple[Dataset, list[int]] | None:
    """Give each DICOM file under `root` the row of its accession number or patient; None if there are none.

    `keys` gives the table's header for "accession", "patient" or both. Also returns the row of each file.
    """
    files = [name for name in list_files(root) if root / name != table.path]
    found = {name: ids for name in files if (ids := dicom.identifiers(root / name))}
    if not found:
        return None
    key = (
        "accession" if "accession" in keys and any(ids["accession"] for ids in found.values()) else "patient"
    )
    if key not in keys:
        raise UsageError(f"The DICOM files in {root} have no accession numbers: give --patient_column.")
    cells = table.columns[keys[key]]
    row_of = _match(table, keys[key], label, {ids[key] for ids in found.values()})
    rows = {name: row_of[ids[key]] for name, ids in found.items() if ids[key] in row_of}
    if not rows:
        raise UsageError(
            f"No {dicom.ID_TAGS[key]} in {root} is in column '{keys[key]}' of {table.path.name}: "
            "choose the column of ids with --patient_column."
        )
    notes = [*table.notes, f"{len(rows)} DICOM files matched {len(set(rows.values()))} rows by {key}."]
    if unmatched := [name for name in files if name not in rows]:
        notes.append(f"Files that match no row were left out ({len(unmatched)}): {listed(unmatched)}.")
    used = {folded(cells[row]) for row in rows.values()}
    if unused := [str(table.row_numbers[row]) for row, cell in enumerate(cells) if folded(cell) not in used]:
        notes.append(f"Rows of {table.path.name} that match no file ({len(unused)}): {listed(unused)}.")
    columns = {name: [values[row] for row in rows.values()] for name, values in table.columns.items()}
    paths = tuple(root / name for name in rows)
    return Dataset(tuple(rows), paths, columns=text_columns(columns), notes=tuple(notes)), list(rows.values())


def _match(table: Table, header: str, label: str | None, ids: set[str]) -> dict[str, int]:
    """The row of each id. Spreadsheets drop leading zeros, so 7 matches 007 if it can mean nothing else."""
    row_of: dict[str, int] = {}
    for row, cell in enumerate(table.columns[header]):
        first = row_of.setdefault(folded(cell), row)
        if cell and label and folded(table.columns[label][first]) != folded(table.columns[label][row]):
            raise UsageError(
                f"{table.where(row)} gives {cell} another label than row {table.row_numbers[first]} does: "
                "keep one, or give each study's accession number."
            )
    row_of.pop("", None)
    matched = {name: row_of[folded(name)] for name in ids if folded(name) in row_of}
    rows_by_number, ids_by_number = defaultdict(list), defaultdict(list)
    for cell, row in row_of.items():
        rows_by_number[cell.lstrip("0")].append(row)
    for name in sorted(ids - {""}):
        ids_by_number[folded(name).lstrip("0")].append(name)
    for number, names in ids_by_number.items():
        rows = rows_by_number[number]
        if rows and any(name not in matched for name in names):
            if len(names) > 1 or len(rows) > 1:
                raise UsageError(
                    f"{table.where(rows[0])} can't be told from ids that differ by leading zeros "
                    f"({listed(names)}): write every id in full, as text."
                )
            matched[names[0]] = rows[0]
    return matched
