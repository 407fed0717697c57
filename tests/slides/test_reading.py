import subprocess
import sys

import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from boneax.data.pixels import UnreadableImage
from boneax.slides import is_slide, reading, tiling, tissue

NOISE = np.random.default_rng(0).integers(0, 256, (512, 768, 3), np.uint8)
Y, X = np.mgrid[:512, :768]
RAMP = np.stack([X / 3.1, Y / 2.1, (X + Y) / 6], axis=-1).round().astype(np.uint8)


@pytest.fixture
def regions(monkeypatch):
    """The level and size of each region that is decoded."""
    asked, read = [], openslide.OpenSlide.read_region

    def spy(self, location, level, size):
        asked.append((level, *size))
        return read(self, location, level, size)

    monkeypatch.setattr(openslide.OpenSlide, "read_region", spy)
    return asked


def test_a_level_that_fits_is_read_exactly(tmp_path, write_slide, regions):
    path = write_slide(tmp_path / "a.tif", NOISE)
    with reading.opened(path) as slide:
        assert slide.microns_per_pixel == (0.5, 0.5) and slide.size == (768, 512)
        np.testing.assert_array_equal(slide.read((100, 50, 164, 82), (64, 32)), NOISE[50:82, 100:164])
        half = slide.read((100, 50, 228, 114), (64, 32))
        slide.read((0, 0, 397, 397), (100, 100))
    np.testing.assert_array_equal(half, tifffile.imread(path, key=1)[25:57, 50:114])
    assert [level for level, *_ in regions] == [0, 1, 2]


@pytest.mark.parametrize("downsamples", [(1,), (1, 4)])
@pytest.mark.parametrize("size", [(37, 23), (170, 60), (400, 300)])
def test_pieces_are_bounded_and_join_up(tmp_path, write_slide, regions, monkeypatch, downsamples, size):
    monkeypatch.setattr(reading, "PIECE", 64)
    box = (33.3, 71.7, 333.9, 300.2)
    with reading.opened(write_slide(tmp_path / "a.tif", RAMP, downsamples=downsamples)) as slide:
        found = np.asarray(slide.read(box, size), int)
        np.testing.assert_array_equal(slide.read_large(box, size, "Reading"), found)
    assert np.abs(found - Image.fromarray(RAMP).resize(size, Image.Resampling.BILINEAR, box)).max() <= 2
    assert max(max(sides) for _, *sides in regions) <= 65


def test_what_was_not_scanned_is_white(tmp_path):
    tiles = iter([NOISE[:128, :128], None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(128, 256, 3), dtype=np.uint8, tile=(128, 128))
    with reading.opened(tmp_path / "a.tif") as slide:
        found = np.array(slide.read((0, 0, 300, 200), (300, 200)))
    np.testing.assert_array_equal(found[:128, :128], NOISE[:128, :128])
    assert (found[128:] == 255).all() and (found[:, 128:] == 255).all()


def test_coordinates_start_at_the_scanned_area():
    class Bounded(openslide.ImageSlide):
        properties = property(
            lambda _: {
                f"openslide.bounds-{k}": v for k, v in {"x": 200, "y": 90, "width": 99, "height": 50}.items()
            }
        )

    slide = reading.Slide(Bounded(Image.fromarray(NOISE)))
    assert slide.size == (99, 50)
    np.testing.assert_array_equal(slide.read((10, 0, 30, 40), (20, 40)), NOISE[90:130, 210:230])


@pytest.mark.parametrize("microns", [None, 25400 / 72, 25400 / 300, 1000])
def test_a_default_is_no_resolution(tmp_path, write_slide, microns):
    with reading.opened(write_slide(tmp_path / "a.tif", NOISE, microns)) as slide:
        assert tiling.grid_of(slide, 64, 0.25).shape == (2, 3)
        with pytest.raises(UnreadableImage, match="--microns_per_pixel"):
            tiling.grid_of(slide, 64, None)


def test_which_files_are_slides(tmp_path, write_slide):
    Image.fromarray(NOISE).save(tmp_path / "plain.tif", dpi=(50800, 50800))
    (tmp_path / "broken.SVS").write_bytes(b"junk")
    (tmp_path / "broken.tif").write_bytes(b"II*\0junk")
    wide = np.tile(NOISE[:128], (1, 3, 1))
    write_slide(tmp_path / "pyramid.tif", NOISE, None)
    write_slide(tmp_path / "one_level.tif", wide, downsamples=(1,))
    write_slide(tmp_path / "tile.tif", NOISE, downsamples=(1,))
    write_slide(tmp_path / "photograph.tif", wide, 25400 / 300, downsamples=(1,))
    write_slide(tmp_path / "radiograph.tif", NOISE[..., 0], 100)
    found = {path.name for path in [*tmp_path.iterdir(), tmp_path / "missing.tif"] if is_slide(path)}
    assert found == {"broken.SVS", "pyramid.tif", "one_level.tif"}


def test_openslide_is_loaded_only_for_a_slide():
    code = "import sys, boneax.slides.class_map; sys.exit('openslide' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("glass", [(255, 255, 255), (242, 242, 242), (240, 235, 222), (240, 234, 242)])
def test_pale_tissue_is_tissue_and_ink_is_not(glass):
    stained = [(238, 220, 232), (110, 60, 150), (200, 50, 60), (150, 110, 70)]
    others = [glass, (0, 0, 0), (120, 120, 120), (40, 140, 90), (40, 90, 200), (255, 255, 255)]
    assert tissue.find(np.uint8([stained + others])).tolist() == [[True] * 4 + [False] * 6]
    assert tissue.find(np.uint8([stained[:1]])).all() and not tissue.find(np.uint8([[glass]])).any()


def test_a_real_aperio_slide(real_data):
    path = real_data / "slides" / "CMU-1-Small-Region.svs"
    pixels = openslide.OpenSlide(path).read_region((0, 0), 0, (2220, 2967)).convert("RGB")
    with reading.opened(path) as slide:
        assert is_slide(path) and slide.size == (2220, 2967) and slide.microns_per_pixel == (0.499, 0.499)
        grid = tiling.grid_of(slide, 256, None)
        shares, tile = tiling.overview_of(slide, grid).shares, slide.read(grid.box(2, 2), (256, 256))
    assert np.abs(np.asarray(tile, int) - pixels.resize((256, 256), box=grid.box(2, 2))).mean() < 5
    darker_than_glass = np.mean(np.asarray(pixels.reduce(16).convert("L")) < 230) * 2220 * 2967 * 0.499**2
    assert shares.shape == (6, 5) and shares.sum() * 256**2 == pytest.approx(darker_than_glass, rel=0.1)
