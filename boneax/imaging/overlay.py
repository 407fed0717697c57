"""Pictures of what a model saw, laid back over the image in its own proportions."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

_HEAT_SIDE = 256
_OPACITY = 0.6


def unframed(
    square: UInt8[np.ndarray, "size size *channels"], *, like: np.ndarray, trim: float, pad: bool
) -> UInt8[np.ndarray, "height width *channels"]:
    """Undo `images.load`'s framing. What was trimmed off is black."""
    height, width = like.shape[:2]
    top, left, size = int(trim * height), int(trim * width), len(square)
    if pad:
        rows, columns = (max(1, round(side * size / max(height, width))) for side in (height, width))
        square = square[(size - rows) // 2 :][:rows, (size - columns) // 2 :][:, :columns]
    inside = cv2.resize(square, (width - 2 * left, height - 2 * top), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(inside, top, top, left, left, cv2.BORDER_CONSTANT, value=0)


def heat(evidence: Float[np.ndarray, "rows columns"]) -> UInt8[np.ndarray, "size size"]:
    """The evidence above the median place's, with the strongest at 255.

    Grad-CAM cuts at zero, but a classifier of centred features shifts the whole map by an arbitrary amount.
    """
    above = np.maximum(
        cv2.resize(evidence - np.median(evidence), (_HEAT_SIDE,) * 2, None, 0, 0, cv2.INTER_CUBIC), 0
    )
    return np.rint(255 * above / (above.max() or 1)).astype(np.uint8)


def heated(
    image: UInt8[np.ndarray, "height width 3"], levels: UInt8[np.ndarray, "height width"]
) -> UInt8[np.ndarray, "height width 3"]:
    """The image in grey, so that no stain passes for heat, and coloured where `levels` are high."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    colours = cv2.applyColorMap(96 + levels // 8 * 5, cv2.COLORMAP_INFERNO)[..., ::-1]
    opacity = _OPACITY * np.minimum(levels[..., None] / 128, 1)
    return np.rint((1 - opacity) * grey + opacity * colours).astype(np.uint8)
