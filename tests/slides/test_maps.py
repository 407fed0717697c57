"""Slides of known geometry, and a stand-in model that knows each tile by its colour."""

import csv
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from boneax import data
from boneax.errors import UsageError
from boneax.run import slides
from boneax.settings.commands import Prediction
from boneax.slides import class_map
from boneax.systems.model import Predictions

CLASSES = ("Non-Tumor", "Non-Viable-Tumor", "Viable")
PAINT = {
    "o": (220, 90, 120),
    "n": (238, 220, 232),
    "v": (110, 60, 150),
    "?": (60, 0, 110),
    ".": (244, 244, 244),
}


def painted(*rows, cell=(64, 64)):
    """A cell is a quarter of a tile: 32 µm a side."""
    return np.uint8([[PAINT[letter] for letter in row] for row in rows]).repeat(cell[1], 0).repeat(cell[0], 1)


def by_colour(images):
    middles = np.array([np.asarray(image, int)[8, 8] for image in images])
    nearest = (
        np.abs(middles[:, None] - np.array([[PAINT[letter] for letter in "onv?"]])).sum(axis=2).argmin(1)
    )
    return Predictions(np.eye(3)[nearest.clip(0, 2)], nearest.clip(0, 2), {"unfamiliar": nearest == 3})


def model(**changes):
    facts = {"classes": CLASSES, "columns": (), "tile_pixels": 64, "microns_per_pixel": 1.0, "system": "boic"}
    facts |= {
        "synthetic": False,
        "recipe": SimpleNamespace(simulated_reader=None),
        "predict_images": by_colour,
    }
    return SimpleNamespace(**facts | changes)


def run(path, of=None, **flags):
    settings = Prediction().with_flags(**flags)
    return slides.predict(of or model(), data.load(path, settings.reading, need_labels=False), settings)


def rows(results, name):
    return list(csv.DictReader(io.StringIO(results.files[name].decode())))


# Necrotic: 4 + 2 cells. Viable: 4, and 2 in a tile that the slide's edge cuts.
LAYOUT = ("nnvv..v", "nnvv..v", "n.oo...", "n.oo...")


@pytest.mark.parametrize(
    ("microns", "downsamples"),
    [
        ((0.5, 0.5), (1, 2, 4)),
        ((0.25, 0.25), (1,)),
        ((0.25, 0.5), (1, 4)),
        ((0.4, 0.4), (1, 2)),
        ((2, 2), (1, 2)),
    ],
)
def test_geometry_and_areas(tmp_path, write_slide, microns, downsamples):
    x, y = (round(32 / m) for m in microns)
    results = run(write_slide(tmp_path / "a.svs", painted(*LAYOUT, cell=(x, y)), microns, downsamples))
    boxes = [(0, 0, 2 * x, 2 * y), (2 * x, 0, 2 * x, 2 * y), (6 * x, 0, x, 2 * y)]
    boxes += [(0, 2 * y, 2 * x, 2 * y), (2 * x, 2 * y, 2 * x, 2 * y)]
    names = [CLASSES[number] for number in (1, 2, 2, 1, 0)]
    tiles = rows(results, "slides/a.tiles.csv")
    assert [tuple(int(tile[key]) for key in ("x", "y", "width", "height")) for tile in tiles] == boxes
    assert [tile["predicted"] for tile in tiles] == names
    (slide,) = rows(results, "slides.csv")
    assert float(slide["necrosis_percent"]) == pytest.approx(50, abs=1)
    assert float(slide["necrotic_mm2"]) == pytest.approx(6 * 0.032**2, rel=0.03)
    np.testing.assert_allclose(results.predictions.probabilities, [[4 / 16, 6 / 16, 6 / 16]], atol=0.01)

    features = json.loads(results.files["slides/a.geojson"])["features"]
    for feature, (left, top, width, height), name in zip(features, boxes, names, strict=True):
        (ring,), properties = feature["geometry"]["coordinates"], feature["properties"]
        assert ring[0] == ring[4] == [left, top] and ring[2] == [left + width, top + height]
        assert properties["classification"]["name"] == name and properties["measurements"][f"p_{name}"] == 1

    picture = Image.open(io.BytesIO(results.files["slides/a.map.png"]))
    assert picture.width / picture.height == 7 / 4
    cells = np.asarray(picture.resize((7, 4), Image.Resampling.NEAREST))
    colour = np.array(features[0]["properties"]["classification"]["color"])
    np.testing.assert_allclose(cells[3, 0], 0.55 * colour + 0.45 * np.array(PAINT["n"]), atol=2)
    assert tuple(cells[3, 1]) == PAINT["."]


def test_patients_pool_areas_and_every_slide_is_accounted_for(tmp_path, write_slide):
    write_slide(tmp_path / "Ann" / "a.tif", painted("nnnnnn", "nnnnnn"))
    write_slide(tmp_path / "Ann" / "block 2" / "A.tif", painted("??", "??"))
    write_slide(tmp_path / "Ann" / "glass.tif", painted("..", ".."))
    write_slide(tmp_path / "Bob" / "a.tif", painted("oo", "oo"))
    whole = write_slide(tmp_path / "Bob" / "vague.tif", painted("vv", "vv"), None).read_bytes()
    (tmp_path / "Bob" / "cut.svs").write_bytes(whole[:100])
    (tmp_path / "Bob" / "empty.ndpi").touch()
    results = run(tmp_path)

    assert results.covered.names == ("Ann/a.tif", "Ann/block 2/A.tif", "Bob/a.tif")
    assert results.predictions.predicted.tolist() == [1, 2, 0]
    assert results.predictions.details["unfamiliar"].tolist() == [False, True, False]
    assert [reason.split(":")[0] for _, reason in results.skipped] == [
        "no tissue",
        "damaged",
        "empty",
        "no resolution",
    ]
    assert len({name.lower() for name in results.files if name.endswith(".geojson")}) == 4
    found = rows(results, "slides.csv")
    assert [slide["necrosis_percent"] for slide in found] == ["100.00", "0.00", *[""] * 5]
    assert all(slide["note"] for slide in found[2:]) and found[3]["note"].startswith("no tumour")
    ann, bob = rows(results, "patients.csv")
    assert (ann["necrosis_percent"], ann["unfamiliar_tiles"], ann["slides"]) == ("75.00", "1", "3")
    assert (bob["necrosis_percent"], bob["note"]) == ("", "3 of 4 slides could not be used")
    assert any("block 2/A.tif are unlike" in note for note in results.notes)
    crossed = Image.open(io.BytesIO(results.files[found[1]["map"]]))
    assert crossed.getpixel((crossed.width // 2, crossed.height // 2)) == (0, 0, 0)
    assert b"Ann" in results.files["slides.html"]
    assert b"Ann/" not in run(tmp_path, report_images=False).files["slides.html"]


def test_tiles_come_in_bounded_batches(tmp_path, write_slide, monkeypatch):
    monkeypatch.setattr(class_map, "BATCH_PIXELS", 2 * 64**2)
    sizes = []
    counting = model(predict_images=lambda images: sizes.append(len(images)) or by_colour(images))
    run(write_slide(tmp_path / "a.tif", painted(*LAYOUT)), counting)
    assert sizes == [2, 2, 1]


def test_tissue_too_sparse_to_classify_is_still_reported(tmp_path, write_slide):
    results = run(write_slide(tmp_path / "a.tif", painted("v.", "..")), least_tissue=0.5)
    assert "--least_tissue" in results.skipped[0][1] and not len(results.predictions.predicted)
    assert float(rows(results, "slides.csv")[0]["unclassified_mm2"]) == pytest.approx(0.032**2, rel=0.1)
    results = run(write_slide(tmp_path / "a.tif", painted("v.nn", "..nn")), least_tissue=0.5)
    assert any("a.tif is unclassified" in note for note in results.notes)


@pytest.mark.parametrize(
    ("changes", "flags", "complaint"),
    [
        ({}, {}, "a.tif has no resolution: give --microns_per_pixel"),
        ({"microns_per_pixel": None}, {}, "--tile_microns_per_pixel"),
        ({"tile_pixels": None}, {}, "--tile_pixels"),
        ({"columns": ("area",)}, {}, "table of features"),
        ({"microns_per_pixel": 0.1}, {"microns_per_pixel": 50.0}, "too many tiles"),
    ],
)
def test_refusals_name_the_remedy(tmp_path, write_slide, changes, flags, complaint):
    with pytest.raises(UsageError, match=complaint):
        run(write_slide(tmp_path / "a.tif", painted(*LAYOUT), None), model(**changes), **flags)


def test_flags_supply_and_override_resolutions(tmp_path, write_slide):
    path, bare = (
        write_slide(tmp_path / "a.tif", painted(*LAYOUT), 3),
        model(microns_per_pixel=None, tile_pixels=None),
    )
    results = run(path, bare, microns_per_pixel=0.5, tile_microns_per_pixel=2.0, tile_pixels=32)
    assert [tile["x"] for tile in rows(results, "slides/a.tiles.csv")] == ["0", "128", "384", "0", "128"]


def test_a_slide_stitched_from_real_tiles_gives_them_back(tmp_path, write_slide, real_data):
    tiles = data.load(real_data / "osteosarcoma")
    assert tiles.microns_per_pixel == 1
    chosen = np.concatenate([np.flatnonzero(tiles.labels == name)[:2] for name in CLASSES])
    pixels = [np.asarray(Image.open(tiles.paths[row])) for row in chosen]

    def recognise(images):
        found = [
            next(n for n, own in enumerate(pixels) if np.array_equal(own, image)) // 2 for image in images
        ]
        return Predictions(np.eye(3)[found], np.array(found), {})

    stitched = np.vstack([np.hstack(pixels[0::2]), np.hstack(pixels[1::2])])
    path = write_slide(tmp_path / "a.tif", stitched, 1, (1, 4))
    results = run(path, model(tile_pixels=1024, predict_images=recognise), least_tissue=0.01)
    assert [tile["predicted"] for tile in rows(results, "slides/a.tiles.csv")] == [*CLASSES] * 2
    necrotic, viable = (np.mean(np.array(pixels[n : n + 2]).min(axis=-1) < 230) for n in (2, 4))
    percent = float(rows(results, "slides.csv")[0]["necrosis_percent"])
    assert percent == pytest.approx(100 * necrotic / (necrotic + viable), abs=3)
