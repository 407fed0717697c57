"""From the rows of a table to files: by the paths that it lists, or by the ids inside DICOM files."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from boneax.data import dicom
from boneax.data.dataset import Dataset, text_columns
from boneax.data.files import list_files
from boneax.data.tables import Table
from boneax.data.text import folded, listed
from boneax.errors import UsageError


def locate(table: Table, header: str, root: Path) -> list[Path]:
    """The file that each row means; for one that is nowhere, the path where it should be."""
    cells = [cell.replace("\\", "/") for cell in table.columns[header]]
    paths = [root / cell for cell in cells]
    lost = [row for row, path in enumerate(paths) if cells[row] and not is_file(path)]
    if not lost:
        return paths
    whole, endings = _index(list_files(root))
    for row in lost:
        parts = PurePosixPath(folded(cells[row])).parts
        if PureWindowsPath(cells[row]).anchor:  # written on another machine: its end lies under the root
            tails = ("/".join(parts[start:]) for start in range(len(parts)))
            matches = next((whole[tail] for tail in tails if tail in whole), [])
        else:
            matches = whole.get("/".join(parts)) or endings.get("/".join(parts), [])
        if len(matches) > 1:
            raise UsageError(
                f"{table.where(row)} could mean any of {listed(matches, 3)}: give its whole path."
            )
        if matches:
            paths[row] = root / matches[0]
    return paths


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a cell too long to be a name, say
        return False


def _index(files: list[str]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Files by their path, and by what is left of it without leading folders or the suffix, in any case."""
    whole, endings = defaultdict(list), defaultdict(list)
    for file in files:
        whole[folded(file)].append(file)
        parts = folded(file).split("/")
        for start in range(len(parts)):
            ending = "/".join(parts[start:])
            for form in {ending, re.sub(r"\.(jpe?g|png|tiff?|bmp|webp|dcm|dicom)$", "", ending)}:
                endings[form].append(file)
    return whole, endings


def from_image_table(table: Table, header: str, paths: Sequence[Path], root: Path) -> Dataset:
    names = tuple(table.columns[header])
    if "" in names:
        raise UsageError(f"{table.where(names.index(''))} names no image: fill it in or delete the row.")
    notes = list(table.notes)
    moved = [row for row, name in enumerate(names) if paths[row] != root / name.replace("\\", "/")]
    if moved:
        example = f"{names[moved[0]]} is {paths[moved[0]].relative_to(root).as_posix()}"
        notes.append(
            f"Images found by the end of their path or in another letter case: {len(moved)} ({example})."
        )
    others = {name: cells for name, cells in table.columns.items() if name != header}
    return Dataset(names, tuple(paths), columns=text_columns(others), notes=tuple(notes))


def join_dicom(
    table: Table, keys: Mapping[str, str], label: str | None, root: Path
) -> tuple[Dataset, list[int]] | None:
    """Give each DICOM file under `root` the row of its accession number or patient; None if there are none.

    `keys` gives the table's header for "accession", "patient" or both. Also returns the row of each file.
    """
    found = {name: ids for name in list_files(root) if (ids := dicom.identifiers(root / name))}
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
    if unmatched := [name for name in list_files(root) if name not in rows and root / name != table.path]:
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
