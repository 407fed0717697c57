"""DICOM: pixels as a viewer shows them, and the ids that group images. Names and dates are never read."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Real, UInt8

from boneax.data.pixels import UnreadableImage, apparent_range, check_size, to_eight_bits

if TYPE_CHECKING:
    import pydicom

HEAD_BYTES = 132
ID_TAGS = {
    "patient": "PatientID",
    "study": "StudyInstanceUID",
    "accession": "AccessionNumber",
    "part": "BodyPartExamined",
}
_VOLUME_MODALITIES = ("CT", "MR", "PT")


def is_dicom(head: bytes) -> bool:
    # Old archives leave out the preamble, and begin with a tag of group 2 or 8.
    return head[128:HEAD_BYTES] == b"DICM" or head[:4] in (b"\2\0\0\0", b"\b\0\0\0", b"\b\0\5\0", b"\b\0\b\0")


def identifiers(path: Path) -> dict[str, str]:
    """The `ID_TAGS` of a DICOM file; nothing for any other file, or one that can't be read."""
    try:
        if not path.is_file():
            return {}
        with path.open("rb") as file:
            if not is_dicom(file.read(HEAD_BYTES)):
                return {}
        import pydicom

        header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        return {column: str(header.get(tag) or "").strip() for column, tag in ID_TAGS.items()}
    except Exception:  # The survey names the file, with the cause.
        return {}


def decode(content: bytes) -> UInt8[np.ndarray, "height width *colours"]:
    import pydicom
    from pydicom import uid
    from pydicom.pixels import apply_color_lut

    file = pydicom.dcmread(io.BytesIO(content), force=True)
    _check_is_one_picture(file)
    if "TransferSyntaxUID" not in file.file_meta:
        implicit = file.original_encoding[0]
        file.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    try:
        stored = file.pixel_array
    except (RuntimeError, NotImplementedError) as error:
        syntax = file.file_meta.TransferSyntaxUID
        if syntax == uid.JPEGExtended12Bit:
            raise UnreadableImage("no decoder: 12-bit lossy JPEG needs pylibjpeg-libjpeg") from error
        raise UnreadableImage(f"damaged: its pixels can't be decoded as {syntax.name}") from error
    if file.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, file)[..., :3]
        return to_eight_bits(colours, *apparent_range(colours))
    if file.SamplesPerPixel == 3:
        return to_eight_bits(stored, 0, 2**file.BitsStored - 1)
    if stored.ndim != 2:
        raise UnreadableImage(f"multi-frame: {len(stored)} frames, where one picture is needed")
    grey = _displayed(stored, file)
    return 255 - grey if file.PhotometricInterpretation == "MONOCHROME1" else grey


def _check_is_one_picture(file: "pydicom.Dataset") -> None:
    if file.get("Modality") in _VOLUME_MODALITIES:
        raise UnreadableImage(f"{file.Modality} series: a slice of a volume, where one picture is needed")
    if int(file.get("NumberOfFrames") or 1) > 1:
        raise UnreadableImage(f"multi-frame: {file.NumberOfFrames} frames, where one picture is needed")
    if "PixelData" not in file:
        raise UnreadableImage("no pixels: a DICOM report, or a truncated file")
    check_size(file.Columns, file.Rows)


def _displayed(
    stored: Real[np.ndarray, "height width"], file: "pydicom.Dataset"
) -> UInt8[np.ndarray, "height width"]:
    """PS3.3 C.11: rescale, then the lookup table or the window."""
    from pydicom.pixels import apply_modality_lut, apply_voi, apply_windowing

    values = apply_modality_lut(stored, file)
    if file.get("VOILUTSequence"):
        first, bits = file.VOILUTSequence[0].LUTDescriptor[1:]
        entries = file.VOILUTSequence[0].LUTDescriptor[0] or 2**16
        # pydicom wraps indices that overflow the table's own type, so they are clipped first.
        inputs = np.rint(values).astype(np.int64).clip(first, first + entries - 1)
        return to_eight_bits(apply_voi(inputs, file), 0, 2**bits - 1)
    if file.get("WindowCenter") is not None and file.get("WindowWidth"):
        # The window's output range depends on several tags: what it makes of ±∞ is that range.
        ends = apply_windowing(np.array([-np.inf, np.inf]), file)
        return to_eight_bits(apply_windowing(values, file), *ends)
    if file.BitsStored < 16 and not file.PixelRepresentation:  # 16 often only names the container
        ends = apply_modality_lut(np.array([0, 2**file.BitsStored - 1]), file)
        return to_eight_bits(values, *sorted(ends))
    return to_eight_bits(values, *apparent_range(values))
