import numpy as np
import pytest
import tifffile


@pytest.fixture(scope="session")
def write_slide():
    """A tiled TIFF with a level for each downsample. `microns` is one number, two, or None."""

    def write(path, pixels, microns=0.5, downsamples=(1, 2, 4)):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tifffile.TiffWriter(path) as tiff:
            for n in downsamples:
                height, width = pixels.shape[0] // n, pixels.shape[1] // n
                blocks = pixels[: n * height, : n * width].reshape(height, n, width, n, -1)
                level = blocks.mean(axis=(1, 3)).round().astype(np.uint8).squeeze() if n > 1 else pixels
                tags = {}
                if microns:
                    per_centimetre = 1e4 / n / np.broadcast_to(microns, 2)
                    tags = {"resolution": tuple(per_centimetre), "resolutionunit": "CENTIMETER"}
                tiff.write(level, tile=(128, 128), subfiletype=int(n > 1), metadata=None, **tags)
        return path

    return write
