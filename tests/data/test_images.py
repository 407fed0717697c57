import io
import struct
import zlib

import cv2
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid

from boneax.data import images
from boneax.data.batching import batches, map_ahead


def rgb(grey):
    return np.stack([grey] * 3, axis=-1)


def deep(picture, bits):
    return np.rint(picture * ((2**bits - 1) / 255)).astype(np.uint16)


def reason(path):
    with pytest.raises(images.UnreadableImage, match=path.name) as caught:
        images.read(path)
    return caught.value.reason


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")]
    + [("TIFF", mode) for mode in ("L", "I", "F", "CMYK")]
    + [("BMP", "L"), ("WEBP", "RGB")],
)
def test_every_mode_is_known_by_content(tmp_path, grey, kind, mode):
    Image.fromarray(grey).convert(mode).save(tmp_path / "misnamed.jpg", kind, lossless=True)
    assert_array_equal(images.read(tmp_path / "misnamed.jpg"), rgb(grey))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deep_images_are_scaled(tmp_path, grey, suffix, bits):
    colour = np.stack([grey, grey // 2, 255 - grey], axis=-1)
    for picture, expected in ((grey, rgb(grey)), (colour[..., ::-1], colour), (grey // 3, rgb(grey // 3))):
        cv2.imwrite(str(tmp_path / f"deep.{suffix}"), deep(picture, bits))
        assert_array_equal(images.read(tmp_path / f"deep.{suffix}"), expected)


@pytest.mark.parametrize(("scale", "shift"), [(1 / 255, 0), (8, -1000), (1e4, 0)])
def test_floats_are_scaled(tmp_path, grey, scale, shift):
    Image.fromarray(grey.astype(np.float32) * scale + shift).save(tmp_path / "float.tif")
    assert_array_equal(images.read(tmp_path / "float.tif"), rgb(grey))


def test_a_deep_tiff_whose_zero_is_white(tmp_path, grey):
    Image.fromarray(deep(255 - grey, 16)).save(tmp_path / "white.tif", tiffinfo={262: 0})
    assert_array_equal(images.read(tmp_path / "white.tif"), rgb(grey))


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, grey, suffix, orientation, turns):
    exif = Image.Exif()
    exif[274] = orientation
    options = {} if suffix == "tif" else {"quality": 100, "lossless": True}
    Image.fromarray(np.rot90(grey, turns)).save(tmp_path / f"turned.{suffix}", exif=exif, **options)
    assert_allclose(images.read(tmp_path / f"turned.{suffix}").astype(int), rgb(grey), atol=2)


def test_transparent_pixels_are_black(tmp_path, grey):
    Image.fromarray(np.dstack([np.full_like(grey, 255), grey])).save(tmp_path / "alpha.png")
    assert_array_equal(images.read(tmp_path / "alpha.png"), rgb(grey))


@pytest.mark.parametrize("compression", [None, uid.RLELossless, uid.JPEG2000Lossless])
def test_dicom_monochrome1_is_inverted(write_dicom, grey, compression):
    path = write_dicom("IM1", deep(255 - grey, 12), "MONOCHROME1", compression=compression)
    assert_array_equal(images.read(path), rgb(grey))


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless"])
def test_dicom_lossless_jpeg(write_dicom, grey, syntax):
    import gdcm

    path = write_dicom("IM1", deep(grey, 12))
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(path))
    reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    writer.Write()
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    assert_array_equal(images.read(path), rgb(grey))


@pytest.mark.parametrize("function", ["LINEAR", "SIGMOID"])
def test_dicom_rescales_then_windows_then_inverts(write_dicom, grey, function):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -100, "WindowCenter": [150, 9], "WindowWidth": [601, 9]}
    path = write_dicom("a.dcm", grey.astype(np.int16), "MONOCHROME1", VOILUTFunction=function, **tags)
    values = 2.0 * grey - 100
    shown = (
        (values - 149.5) / 600 + 0.5 if function == "LINEAR" else 1 / (1 + np.exp(-4 * (values - 150) / 601))
    )
    assert_allclose(images.read(path)[..., 0], 255 * (1 - shown), atol=0.51)


def test_dicom_without_a_window_is_scaled_by_its_depth(write_dicom, grey):
    assert_array_equal(images.read(write_dicom("dim.dcm", deep(grey // 8, 12))), rgb(grey // 8))
    assert_array_equal(images.read(write_dicom("padded.dcm", deep(grey, 12), bits=16)), rgb(grey))


def test_dicom_lookup_table_wins_over_the_window(write_dicom, grey):
    table = pydicom.Dataset()
    curve = (np.sqrt(np.arange(200) / 199) * 4095).astype("<u2")
    table.add_new("LUTDescriptor", "US", [200, 10, 12])
    table.add_new("LUTData", "OW", curve.tobytes())
    path = write_dicom("a.dcm", grey.astype(np.uint16), VOILUTSequence=[table], WindowCenter=5, WindowWidth=5)
    assert_allclose(images.read(path)[..., 0], curve[np.clip(grey, 10, 209) - 10] / 4095 * 255, atol=0.51)


def test_dicom_in_colour_and_without_a_preamble(write_dicom, grey):
    colour = np.stack([grey, grey // 2, 255 - grey], axis=-1)
    path = write_dicom("a", colour, "RGB", bits=8, ImageType="DERIVED")
    assert_array_equal(images.read(path), colour)
    file = pydicom.dcmread(path)
    del file.file_meta
    file.preamble = None
    file.save_as(path, implicit_vr=True, little_endian=True)
    assert b"DICM" not in path.read_bytes()
    assert_array_equal(images.read(path), colour)


def test_volumes_and_stacks_are_refused(tmp_path, write_dicom, grey):
    assert reason(write_dicom("ct.dcm", deep(grey, 12), Modality="CT")).startswith("CT series")
    assert reason(write_dicom("cine.dcm", deep(np.stack([grey] * 2), 12))).startswith("multi-frame: 2")
    picture = Image.fromarray(grey)
    for name in ("stack.tif", "film.png"):
        picture.save(tmp_path / name, save_all=True, append_images=[Image.fromarray(255 - grey)])
        assert reason(tmp_path / name).startswith("multi-frame")
    picture.save(tmp_path / "thumbnail.tif", save_all=True, append_images=[picture.resize((7, 5))])
    assert_array_equal(images.read(tmp_path / "thumbnail.tif"), rgb(grey))


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif", "webp", "dcm"])
def test_truncated_files_are_refused(tmp_path, write_dicom, suffix):
    noise, path = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8), tmp_path / f"cut.{suffix}"
    write_dicom(path.name, deep(noise, 12)) if suffix == "dcm" else Image.fromarray(noise).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert "truncated" in reason(path)


def test_other_faults_are_named(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "foreign.jpg").write_text("<html>Not found</html>")
    Image.new("RGB", (30, 30), (9, 80, 7)).save(tmp_path / "blank.png")
    for name in ("empty.png", "foreign.jpg", "blank.png", "missing.png"):
        assert reason(tmp_path / name).startswith(name[:-4])


def test_one_pixel_is_enough_not_to_be_blank(tmp_path):
    picture = Image.new("L", (100, 100))
    picture.putpixel((1, 0), 9)
    picture.save(tmp_path / "dot.png")
    assert images.read(tmp_path / "dot.png").sum() == 27


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_the_pixel_limit_is_checked_on_the_header(tmp_path, write_dicom, grey, side):
    Image.fromarray(grey).save(tmp_path / "huge.png")
    content = (tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "huge.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    assert reason(tmp_path / "huge.png").startswith("too large")
    assert reason(write_dicom("huge.dcm", deep(grey, 12), Rows=side, Columns=side)).startswith("too large")


@given(st.sampled_from(["PNG", "JPEG", "BMP", "WEBP"]), st.integers(0, 10_000), st.integers(0, 255))
def test_a_changed_byte_gives_an_image_or_a_reason(kind, position, value):
    file = io.BytesIO()
    Image.linear_gradient("L").resize((16, 16)).save(file, kind)
    content = bytearray(file.getvalue())
    content[position % len(content)] = value
    try:
        assert images.decode(bytes(content)).mode in ("L", "RGB")
    except images.UnreadableImage as error:
        assert ": " in error.reason


@pytest.mark.parametrize("size", [7, 23, 50])
def test_shrinking_is_antialiased(size):
    stripes = rgb(np.tile(np.array([0, 255], np.uint8), (150, 100)))
    assert_allclose(images.resize(stripes, size)[:, 1:-1], 127.5, atol=10)


def test_enlarging_is_bilinear(grey):
    assert_allclose(images.resize(rgb(grey), 96).astype(int), cv2.resize(rgb(grey), (96, 96)), atol=1)


def test_batches_equal_reading_and_resizing_in_order(write_images):
    names = [f"{number}.jpg" for number in range(7)]
    paths = [write_images(*names) / name for name in names]
    loaded = list(batches(paths, [2, 12], batch_size=3))
    assert [len(small) for small, _ in loaded] == [3, 3, 1]
    for size, parts in zip([2, 12], zip(*loaded, strict=True), strict=True):
        assert_array_equal(np.concatenate(parts), [images.resize(images.read(path), size) for path in paths])


def test_decoding_stays_a_bounded_distance_ahead():
    items = iter(range(100))
    results = map_ahead(str, items, ahead=4)
    assert [next(results), next(results)] == ["0", "1"]
    assert next(items) == 6
