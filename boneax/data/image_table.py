"""A table with a row an image: finding the files that it lists."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from boneax.data import images
from boneax.data.dataset import Dataset, text_columns
from boneax.data.files import list_files
from boneax.data.numbers import holds_numbers
from boneax.data.slide_files import SLIDE_SUFFIXES
from boneax.data.tables import Table
from boneax.data.text import folded, listed
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

SUFFIXES = images.SUFFIXES + SLIDE_SUFFIXES


def from_image_table(table: Table, root: Path, settings: DataSettings) -> Dataset | None:
    """None if the table lists no images. A table of features may name images that aren't there."""
    ignored = set(map(table.named, settings.ignore_columns))
    if settings.image_column:
        headers = [table.required(settings.image_column, "image_column")]
    else:
        headers = [header for header in table.candidates("image") if header not in ignored]
        headers = headers or [
            header
            for header in table.candidates("slide")
            if any(cell.lower().endswith(SUFFIXES) for cell in table.columns[header][:20])
        ]
    for header in headers:
        paths = _locate(table, header, root)
        if any(map(_is_file, paths)):
            return _dataset(table, header, paths, root)
    of_files = [
        header
        for header, cells in table.columns.items()
        if header not in ignored and any(cell.lower().endswith(SUFFIXES) for cell in cells[:20])
    ]
    if not settings.image_column and (not of_files or _has_measurements(table)):
        return None
    header = headers[0] if settings.image_column else of_files[0]
    problem = (
        f"None of the images in {table.path.name}, such as {listed(table.columns[header][:1])}, "
        f"is under {root}: correct the paths"
        if header in headers
        else f"{table.path.name} has no column 'image': give --image_column={header}"
    )
    raise UsageError(f"{problem} or, if it is a table of features, give --ignore_columns={header}.")


def _has_measurements(table: Table) -> bool:
    """Whether several columns hold fractions. A table of images may well have an age or a 0/1 column."""
    numeric = filter(holds_numbers, table.columns.values())
    return sum(any("." in cell or "," in cell for cell in cells) for cells in numeric) >= 2


def _dataset(table: Table, header: str, paths: Sequence[Path], root: Path) -> Dataset:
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
    if _has_measurements(table):
        notes.append(
            f"The images are used, not the table's numbers; for those give --ignore_columns={header}."
        )
    others = {name: cells for name, cells in table.columns.items() if name != header}
    return Dataset(names, tuple(paths), columns=text_columns(others), notes=tuple(notes))


def _locate(table: Table, header: str, root: Path) -> list[Path]:
    """The file that each row means; for one that is nowhere, the path where it should be."""
    cells = [cell.replace("\\", "/") for cell in table.columns[header]]
    paths = [root / cell for cell in cells]
    lost = [row for row, path in enumerate(paths) if cells[row] and not _is_file(path)]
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


def _is_file(path: Path) -> bool:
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
            endings[ending].append(file)
            if ending.endswith(SUFFIXES):
                endings[ending.rpartition(".")[0]].append(file)
    return whole, endings
