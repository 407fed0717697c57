"""Time and peak memory of whole commands on generated data, at one size and at ten times it. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import make_classification

TINY = ["--backbone=mixnet_tiny", "--weights=none", "--image_size=32"]


def images(folder: Path, count: int) -> Path:
    random, lines = np.random.default_rng(0), ["image,label,patient"]
    for number in range(count):
        ill = number // 2 % 2
        Image.fromarray(random.integers(0, 200 + 8 * ill, (32, 32), np.uint8)).save(folder / f"{number}.bmp")
        lines.append(f"{number}.bmp,{('normal', 'tumor')[ill]},p{number // 2}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


def table(folder: Path, count: int) -> Path:
    x, labels = make_classification(count, 62, n_informative=20, n_classes=3, random_state=0)
    header = ",".join([*(f"f{column}" for column in range(62)), "label"])
    np.savetxt(folder / "table.csv", np.c_[x, labels], "%.6g", ",", header=header, comments="")
    return folder / "table.csv"


JOBS = (
    ("boic", table, 1144, []),
    ("dtbv", images, 1874, TINY),
    ("hrd", images, 4000, [*TINY, "--epochs=1", "--batch_size=64"]),
)


def measure(system: str, data: Path, flags: list[str], folder: Path) -> str:
    """With empty caches, so that compiling is included."""
    command = [sys.executable, "-m", f"train.{system}", f"--data={data}", f"--out={folder / 'out'}", *flags]
    environment = os.environ | {"BONEAX_CACHE": str(folder / "cache")}
    began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*command, "--split=holdout", "--noablations"], env=environment, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"train.{system} failed.")
    return f"{time.perf_counter() - began:.0f} s, {usage.ru_maxrss / 1e6:.2f} GB"


if __name__ == "__main__":
    for system, make, size, flags in JOBS:
        for count in (size, 10 * size) if system in (sys.argv[1:] or [system]) else ():
            with tempfile.TemporaryDirectory() as name:
                print(system, count, measure(system, make(Path(name), count), flags, Path(name)), flush=True)
