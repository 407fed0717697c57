import csv
from collections import Counter

import numpy as np
from PIL import Image

from boneax.data import images, load
from boneax.data.survey import survey


def test_osteosarcoma_tiles_name_their_patients_and_slides(real_data):
    labelled = load(real_data / "osteosarcoma")
    assert Counter(labelled.labels) == {"Non-Tumor": 20, "Non-Viable-Tumor": 20, "Viable": 20}
    bare = load(real_data / "osteosarcoma/tiles", need_labels=False)
    assert bare.labels is None
    for group in ("patient", "slide"):
        from_table = dict(zip(labelled.paths, labelled.columns[group], strict=True))
        assert dict(zip(bare.paths, bare.columns[group], strict=True)) == from_table


def test_osteosarcoma_features(real_data):
    path = real_data / "osteosarcoma/ML_Features_1144.csv"
    table = load(path)
    assert table.features.shape == (1144, 62)
    assert Counter(table.labels) == {"Non-Tumor": 536, "Non-Viable-Tumor": 263, "Viable": 345}
    assert set(table.columns["patient"]) == {"Case-3", "Case-4", "Case-48", "P9"}
    assert not {"X.x", "X.1", "X.y", "ImageNumber"} & set(table.feature_names)
    rows = csv.DictReader(path.read_text().replace(",NA", ",nan").splitlines())
    expected = np.array([[float(row[name]) for name in table.feature_names] for row in rows], np.float32)
    np.testing.assert_array_equal(table.features, expected)


def test_radiographs(real_data):
    btxrd, legs = load(real_data / "btxrd"), load(real_data / "fracatlas_leg")
    assert Counter(btxrd.labels) == {"tumor": 802, "normal": 1072}
    assert Counter(legs.labels) == {"Fractured": 149, "Non_fractured": 636}
    assert set(legs.columns["hardware"]) == {"0", "1"}
    assert all(path.is_file() for path in btxrd.paths + legs.paths)


def test_one_radiograph_saved_fourteen_ways(real_data):
    same = load(real_data / "ordinary_files/same", need_labels=False)
    reference = np.asarray(Image.open(real_data / "ordinary_files/same/reference.png").convert("RGB"), float)
    assert len(same) == 14
    for path in same.paths:
        error = np.abs(images.read(path) - reference).mean()
        assert error <= (1 if path.suffix.lower() == ".jpg" else 0), path.name


def test_broken_files_are_named_with_their_causes(real_data):
    broken = load(real_data / "ordinary_files/broken", need_labels=False)
    causes = [finding.problem.split(":")[0] for finding in survey(broken.paths)]
    assert dict(zip(broken.names, causes, strict=True)) == {
        "blank.png": "blank",
        "empty.png": "empty",
        "truncated.jpg": "truncated",
        "web_page.jpg": "foreign",
    }


def test_sixteen_bit_wrists_are_scaled(real_data):
    wrists = load(real_data / "wrist_16bit", need_labels=False)
    assert len(wrists) == 3
    for path in wrists.paths:
        assert np.abs(images.read(path)[..., 0] - np.asarray(Image.open(path)) / 257).max() < 0.51
