import numpy as np
import pytest
from PIL import Image

from boneax import data
from boneax.errors import UsageError
from boneax.settings.data import DataSettings


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        (["007/a.svs", "007/block/b.ndpi", "012/a.svs", "loose.svs"], ["007", "007", "012", ""]),
        (["export/007/a.svs", "export/012/a.svs"], ["007", "012"]),
        (["007/a.svs", "007/b.svs", "tumor/c.png"], ["007", "007", ""]),
        (["a.svs", "b.png"], []),
    ],
)
def test_a_folder_of_slides_is_a_patient_and_no_label(tmp_path, names, patients):
    touch(tmp_path, *names)
    dataset = data.load(tmp_path, need_labels=False)
    assert list(dataset.names) == names and list(dataset.columns.get("patient", [])) == patients
    assert dataset.labels is None or dataset.labels.tolist() == ["", "", "tumor"]


@pytest.mark.parametrize("header", ["image", "Slide"])
def test_a_table_of_slides(tmp_path, header):
    touch(tmp_path, "scans/a.svs", "scans/b.svs")
    (tmp_path / "cases.csv").write_text(f"{header},patient\nscans/a.svs,007\nb,012\n")
    dataset = data.load(tmp_path / "cases.csv", need_labels=False)
    assert dataset.paths[1] == tmp_path / "scans/b.svs" and list(dataset.columns["patient"]) == ["007", "012"]


def test_training_on_slides_is_refused(tmp_path):
    touch(tmp_path, "good/a.svs", "poor/b.svs")
    with pytest.raises(UsageError, match="train on labelled tiles"):
        data.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "side", "flag", "expected"),
    [
        ("Case-3-A1-1-2.png", 1024, None, 1),
        ("Case-3-A1-1-2.png", 256, None, None),
        ("Case-3-A1-1-2.png", 256, 4.0, 4),
        ("other.png", 1024, None, None),
    ],
)
def test_the_resolution_of_tiles(tmp_path, name, side, flag, expected):
    Image.fromarray(np.zeros((side, side), np.uint8)).save(tmp_path / name)
    dataset = data.load(tmp_path, DataSettings(microns_per_pixel=flag), need_labels=False)
    assert dataset.take([0]).microns_per_pixel == expected
