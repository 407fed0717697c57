"""Which columns of a table are features. Ids and row counters leak the label, so they are set aside."""

import re
from collections.abc import Collection

import numpy as np
from jaxtyping import Float

from boneax.data import numbers
from boneax.data.dataset import Dataset, text_columns
from boneax.data.tables import Table
from boneax.data.text import compact, listed
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

_THING = (
    "patient|pat|subject|participant|case|slide|study|series|accession|image|img|tile|file|object|sample|"
    "specimen|record|row|line|serial|group|fold|split|batch|site|center|centre|hospital|part|reader|"
    "label|class|classification|target"
)
_ID_NAME = re.compile(rf"({_THING})?(id|uid|no|nr|num|number|index|idx|code|key|name)?|pid|mrn|unnamed\d+")
_ID_ENDING = re.compile(r"[\W_](?i:u?id)$|[a-z](ID|Id)$")
_R_ROW_NAMES = re.compile(r"X(\.(x|y|\d+))*", re.IGNORECASE)  # what R calls an unnamed column, after merges


def from_feature_table(table: Table, settings: DataSettings, roles: Collection[str], strict: bool) -> Dataset:
    """`roles` are the headers already given a meaning. If `strict`, the columns named by flag must exist."""

    def chosen(flag: str) -> set[str | None]:
        return {
            table.required(name, flag) if strict else table.named(name) for name in getattr(settings, flag)
        }

    ignored, kept = chosen("ignore_columns"), chosen("keep_columns")
    free = [header for header in table.columns if header not in ignored and header not in roles]
    ids = [header for header in free if header not in kept and _is_named_as_id(header)]
    rest = [header for header in free if header not in ids]
    numeric = [header for header in rest if header in kept or numbers.holds_numbers(table.columns[header])]
    mark = numbers.decimal_mark(table, numeric) if settings.decimal == "auto" else settings.decimal
    values = {header: numbers.parse_column(table, header, mark) for header in numeric}
    counters = [header for header in numeric if header not in kept and _is_counter(header, values[header])]
    features = {header: column for header, column in values.items() if header not in counters}
    if not features and strict:
        raise UsageError(
            f"{table.path.name} has neither paths of images nor numeric features: choose --image_column "
            f"from {listed(list(table.columns), 20)}."
        )

    notes = list(table.notes)
    if table.candidates("image"):
        notes.append(f"{table.path.name} is read as a table of {len(features)} features, not of images.")
    if ids or counters:
        notes.append(
            f"Ids and row counters are not features: {listed(ids + counters, 30)} (see --keep_columns)."
        )
    if wordy := [header for header in rest if header not in values]:
        notes.append(f"Columns without numbers are not features: {listed(wordy, 30)}.")
    others = {header: cells for header, cells in table.columns.items() if header not in features}
    for header in wordy:
        if all(cell.lower() in numbers.GAPS for cell in others[header]):
            others[header] = [""] * len(table.row_numbers)
    matrix = np.array(list(features.values()), np.float32).reshape(len(features), len(table.row_numbers))
    return Dataset(
        _row_names(table, ids),
        features=np.ascontiguousarray(matrix.T),
        feature_names=tuple(features),
        columns=text_columns(others),
        notes=tuple(notes),
    )


def _is_named_as_id(header: str) -> bool:
    return bool(_ID_NAME.fullmatch(compact(header)) or _ID_ENDING.search(header))


def _is_counter(header: str, values: Float[np.ndarray, " rows"]) -> bool:
    """Whole numbers that count rows: in order, shuffled, with rows removed, or anew in each batch."""
    values = values[~np.isnan(values)]
    if not values.size or (values % 1).any():
        return False
    distinct = np.unique(values)
    is_run = distinct[-1] - distinct[0] == len(distinct) - 1
    if len(distinct) == len(values):
        rises = len(values) >= 10 and (np.diff(values) > 0).all()
        if rises or (is_run and len(values) >= 5):
            return True
    restarts = (
        is_run and distinct[0] in (0, 1) and len(distinct) >= 10 and np.mean(np.diff(values) == 1) > 0.5
    )
    fills_its_range = is_run and distinct[0] in (0, 1) and len(distinct) >= max(30, len(values) / 3)
    return bool(restarts or fills_its_range or ("." in header and _R_ROW_NAMES.fullmatch(header)))


def _row_names(table: Table, ids: list[str]) -> tuple[str, ...]:
    """The image's name, an id that differs in every row, or else the row's number from 1."""
    count = len(table.row_numbers)
    unique = [
        header for header in [*ids, *table.candidates("patient")] if len(set(table.columns[header])) == count
    ]
    unique.sort(key=lambda header: (compact(header) != "id", header.startswith("unnamed")))
    for header in [*table.candidates("image"), *unique]:
        if all(table.columns[header]):
            return tuple(table.columns[header])
    return tuple(str(row + 1) for row in range(count))
