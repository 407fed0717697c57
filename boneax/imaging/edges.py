"""Edge features (Al-Ghraibah et al. 2021, §2.1.3): mean filter, threshold, Canny, then two counts."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

NAMES = ("fraction", "components")


def features(grey: UInt8[np.ndarray, "h w"]) -> Float[np.ndarray, " 2"]:
    """The share of pixels that lie on an edge, and the number of 8-connected edges."""
    edges = picture(grey)
    regions, _ = cv2.connectedComponents(edges, connectivity=8)
    return np.array([np.count_nonzero(edges) / edges.size, regions - 1], np.float32)  # Less the background.


def picture(grey: UInt8[np.ndarray, "h w"]) -> UInt8[np.ndarray, "h w"]:
    """The outline of whatever is brighter than Otsu's threshold."""
    _, bright = cv2.threshold(cv2.blur(grey, (3, 3)), 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    # Every step in a binary image is above both of Canny's thresholds, so their values don't matter.
    return cv2.Canny(bright, 100, 200)
