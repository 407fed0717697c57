"""What the image decoders share: their limit, their error, and the way down to eight bits."""

from pathlib import Path

import numpy as np
from jaxtyping import Real, UInt8

from boneax.errors import UsageError

MAX_PIXELS = 80_000_000
TOO_LARGE = f"too large: over {MAX_PIXELS:,} pixels"
_USUAL_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)


class UnreadableImage(UsageError):
    """`reason` is the kind of fault, a colon, and its details. It never names the file."""

    def __init__(self, reason: str, path: str | Path = "The image") -> None:
        super().__init__(f"{path} can't be used ({reason}): replace it or leave it out.")
        self.reason = reason


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(TOO_LARGE)


def to_eight_bits(
    values: Real[np.ndarray, "*shape"], black: float, white: float
) -> UInt8[np.ndarray, "*shape"]:
    scaled = (values.astype(np.float32) - np.float32(black)) * np.float32(255 / ((white - black) or 1))
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def apparent_range(values: Real[np.ndarray, "*shape"]) -> tuple[float, float]:
    """Black and white where a file doesn't say: the least usual depth that holds the values, or their range.

    Files don't record that 12 bits lie inside their 16. Stretching every image to its own range would
    make the same picture differ from its 8-bit copy.
    """
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise UnreadableImage("damaged: some pixels are not finite numbers")
    if low < 0 or high > _USUAL_WHITES[-1]:
        return low, high
    return 0, next(white for white in _USUAL_WHITES if high <= white)
