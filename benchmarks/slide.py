"""Peak memory of train.predict on a generated slide of 50,000 × 50,000 pixels at 40×. Linux only.

python -m benchmarks.slide MODEL [flags for train.predict]
"""

import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import tifffile

SIDE, BLOCK, MICRONS_PER_PIXEL = 50_000, 512, 0.25


def generate(path: Path) -> None:
    """Tissue from edge to edge, the hardest case, made by repeating a few encoded blocks."""
    random = np.random.default_rng(0)
    specks = random.random((8, BLOCK // 16, BLOCK // 16, 1)) < np.linspace(0.05, 0.5, 8).reshape(8, 1, 1, 1)
    cells = np.where(specks, np.uint8([90, 50, 140]), np.uint8([230, 160, 200]))
    blocks = [zlib.compress(block.repeat(16, axis=0).repeat(16, axis=1).tobytes()) for block in cells]
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in (1, 4, 16):
            side = SIDE // downsample
            count = (-(-side // BLOCK)) ** 2
            tiff.write(
                (blocks[len(blocks) * number // count] for number in range(count)),
                shape=(side, side, 3),
                dtype=np.uint8,
                tile=(BLOCK, BLOCK),
                compression="zlib",
                photometric="rgb",
                subfiletype=int(downsample > 1),
                resolution=(1e4 / MICRONS_PER_PIXEL / downsample,) * 2,
                resolutionunit="CENTIMETER",
                metadata=None,
            )


def measure(model: str, flags: list[str], folder: Path) -> str:
    generate(folder / "slide.tif")
    command = [sys.executable, "-m", "train.predict", f"--model={model}", f"--data={folder / 'slide.tif'}"]
    command += [f"--out={folder / 'out'}", *flags]
    began = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | {"BONEAX_CACHE": str(folder / "cache")})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("train.predict failed.")
    return f"{time.perf_counter() - began:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        print(measure(sys.argv[1], sys.argv[2:], Path(name)))
