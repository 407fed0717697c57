"""The one image reader: JPEG, PNG, TIFF, BMP, WebP and DICOM, known by content, to upright 8-bit pixels."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from boneax.data import dicom
from boneax.data.pixels import (
    MAX_PIXELS,
    TOO_LARGE,
    UnreadableImage,
    apparent_range,
    check_size,
    to_eight_bits,
)

__all__ = ["MAX_FILE_BYTES", "MAX_PIXELS", "Source", "UnreadableImage", "decode", "load", "opened", "read"]

Source = str | Path | Image.Image
"""A file, or what `decode` made of one."""

MAX_FILE_BYTES = 500_000_000
SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom")
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read(source: Source) -> UInt8[np.ndarray, "height width 3"]:
    """The image as RGB. Raises `UnreadableImage`."""
    return np.array(opened(source).convert("RGB"))


def resize(image: UInt8[np.ndarray, "height width 3"], size: int) -> UInt8[np.ndarray, "size size 3"]:
    """Stretch to a square, bilinearly, with antialiasing when shrinking."""
    return _square(Image.fromarray(image), size)


def load(
    source: Source, sizes: Sequence[int], *, trim: float = 0.0, pad: bool = False
) -> list[UInt8[np.ndarray, "_size _size 3"]]:
    """Exactly `resize(read(source), size)` for each size, from one decoding, with grey kept grey to the end.

    `trim` first cuts that share from each side, and `pad` keeps the proportions by adding black bars.

    JPEGs are not decoded at a reduced scale: files with equal pixels share cached features, so they
    must give equal arrays whatever their format.
    """
    image = opened(source)
    if trim:
        image = ImageOps.crop(image, (int(trim * image.width), int(trim * image.height)))
    return [(_padded if pad else _square)(image, size) for size in sizes]


def fitted(image: Image.Image, side: int) -> UInt8[np.ndarray, "height width 3"]:
    """In its own proportions, with the longer side of this length."""
    return np.array(_fitted(image, side).convert("RGB"))


def looks_like_image(path: Path) -> bool:
    """By its name or its first bytes; for telling images from the documents that lie beside them."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(dicom.HEAD_BYTES)
    return head.startswith(_SIGNATURES) or dicom.is_dicom(head)


def file_content(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise UnreadableImage("missing: there is no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UnreadableImage(f"too large: over {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImage(f"unreadable: {error.strerror}") from error


def decode(content: bytes) -> Image.Image:
    """A file's bytes as a Pillow image of mode L or RGB."""
    if not content:
        raise UnreadableImage("empty: the file has no bytes")
    with _decoder_errors_named(content):
        image = (
            Image.fromarray(dicom.decode(content)) if dicom.is_dicom(content) else _decode_picture(content)
        )
    # Nearly every image varies within a coarse sample, which spares a pass over all its pixels.
    if _is_flat(image.resize((8, 8), Image.Resampling.NEAREST)) and _is_flat(image):
        raise UnreadableImage("blank: every pixel is the same")
    return image


def opened(source: Source) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    try:
        return decode(file_content(Path(source)))
    except UnreadableImage as error:
        raise UnreadableImage(error.reason, source) from error


def _square(image: Image.Image, size: int) -> UInt8[np.ndarray, "size size 3"]:
    return np.array(image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=2.0).convert("RGB"))


def _fitted(image: Image.Image, size: int) -> Image.Image:
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    return image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2.0)


def _padded(image: Image.Image, size: int) -> UInt8[np.ndarray, "size size 3"]:
    square, inside = Image.new(image.mode, (size, size)), _fitted(image, size)
    square.paste(inside, ((size - inside.width) // 2, (size - inside.height) // 2))
    return np.array(square.convert("RGB"))


def _is_flat(image: Image.Image) -> bool:
    return image.getcolors(maxcolors=1) is not None


@contextmanager
def _decoder_errors_named(content: bytes) -> Iterator[None]:
    try:
        yield
    except (UnreadableImage, MemoryError, ImportError):
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(TOO_LARGE) from error
    except Exception as error:  # Decoders raise nearly every type on damaged input.
        if isinstance(error, UnidentifiedImageError) and not content.startswith(_SIGNATURES):
            raise UnreadableImage("foreign: not a JPEG, PNG, TIFF, BMP, WebP or DICOM image") from error
        if "truncated" in str(error).lower() or "less than expected" in str(error):
            raise UnreadableImage("truncated: the file ends before the image does") from error
        raise UnreadableImage("damaged: truncated, corrupt, or of a kind that can't be decoded") from error


def _decode_picture(content: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    check_size(*image.size)
    if _has_more_frames(image):
        raise UnreadableImage("multi-frame: a stack or an animation, where one picture is needed")
    has_deep_colour = image.mode in ("RGB", "RGBA") and image.format != "BMP" and ";16" in str(image.tile[:1])
    ImageOps.exif_transpose(image, in_place=True)  # This also decodes, and refuses a truncated file.
    if has_deep_colour:
        return _deep_colour(content)
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        return Image.alpha_composite(black, image.convert("RGBA")).convert(mode)
    return image if image.mode == mode else image.convert(mode)


def _has_more_frames(image: ImageFile.ImageFile) -> bool:
    # A camera's JPEG (MPO) and a TIFF with a thumbnail have further frames, yet hold one picture.
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    size = image.size
    image.seek(1)
    is_stack = image.size == size
    image.seek(0)
    return is_stack


def _deep_grey(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    grey = to_eight_bits(values, *apparent_range(values))
    # Pillow inverts a TIFF whose zero is white only up to 8 bits.
    is_inverted = image.format == "TIFF" and image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
    return Image.fromarray(255 - grey if is_inverted else grey)


def _deep_colour(content: bytes) -> Image.Image:
    # Pillow keeps only the high byte of 16-bit colour, which leaves 12 bits inside 16 nearly black.
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise UnreadableImage("damaged: its 16-bit colours can't be decoded")
    return Image.fromarray(to_eight_bits(values[..., ::-1], *apparent_range(values)))
