"""Telling tissue from glass.

Both haematoxylin and eosin absorb green most, so tissue is tinted magenta, however pale it is. Glass, dust,
shadows and black or green ink are not. A threshold chosen from the slide's own histogram, such as Otsu's,
would cut a slide that is all tissue in two, and take pale necrosis for glass.
"""

import numpy as np
from jaxtyping import Bool, UInt8

LEAST_TINT = 4  # of 255, beyond the glass's own
_MOST_GLASS_TINT = 9
_INK = 25  # Blue ink has this much more green than red, and brown pigment this much less.


def find(overview: UInt8[np.ndarray, "height width 3"]) -> Bool[np.ndarray, "height width"]:
    red, green, blue = np.moveaxis(overview.astype(np.int16), -1, 0)
    tint = (red + blue) // 2 - green
    is_stained = tint >= LEAST_TINT + _glass_tint(tint, green)
    return (is_stained | ((red - green > _INK) & (green < 200))) & (green - red < _INK)


def _glass_tint(tint: np.ndarray, green: np.ndarray) -> float:
    """That of the brightest scanned pixels, unless it shows that they are tissue too."""
    is_scanned = (green < 255) | (tint != 0)
    if not is_scanned.any():
        return 0
    brightest = float(np.median(tint[is_scanned & (green >= np.percentile(green[is_scanned], 95))]))
    return brightest if 0 < brightest <= _MOST_GLASS_TINT else 0
