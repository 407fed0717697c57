"""How to read `--data`. The defaults suit a table of `image`, `label` and `patient`."""

import dataclasses

from boneax.errors import UsageError
from boneax.settings.section import Section, setting
from boneax.settings.slides import COARSEST, FINEST


@dataclasses.dataclass(frozen=True)
class DataSettings(Section):
    """Reading the data"""

    label_table: str = setting(
        "", "A table that labels the folder --data: a row an image or, for DICOM, a patient or an accession."
    )
    verdicts: str = setting("", "A table of a reader's verdicts: `reader`, beside `image` or `study`.")
    image_column: str = setting("", "The column that holds the images' paths, if it is not `image`.")
    label_column: str = setting("", "The column that holds the labels, if it is not `label`.")
    patient_column: str = setting("", "The column that holds the patients, if it is not `patient`.")
    ignore_columns: tuple[str, ...] = setting((), "Columns of a table of features that are not features.")
    keep_columns: tuple[str, ...] = setting((), "Columns that are features, though they look like ids.")
    merge_labels: tuple[str, ...] = setting((), "Labels to rename or merge, each as OLD=NEW.")
    ignore_labels: tuple[str, ...] = setting((), "Labels whose rows are left out.")
    decimal: str = setting("auto", "A table's decimal mark.", choices=("auto", "point", "comma"))
    table_encoding: str = setting("utf-8", "The encoding of a CSV or TSV file, such as cp1252 or utf-16.")
    microns_per_pixel: float | None = setting(
        None,
        "The resolution of the tiles, or of slides in place of their own.",
        at_least=FINEST,
        at_most=COARSEST,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for merge in self.merge_labels:
            old, _, new = merge.rpartition("=")
            if not (old.strip() and new.strip()):
                raise UsageError(f"--merge_labels={merge} is not a pair: write it as OLD=NEW.")
