"""Time and peak memory of whole commands on generated data, with empty caches, at a size and ten times it."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

from benchmarks import jobs, samples
from benchmarks.timing import Case, Cases, Options

THUMBNAILS = samples.Kind("thumbnails", ("normal", "tumor"), (32, 32), ".bmp")
TINY_NETWORK = ["--backbone=mixnet_tiny", "--weights=none", "--image_size=32"]


def _table(count: int, folder: Path) -> Path:
    x, labels = make_classification(count, 62, n_informative=20, n_classes=3, random_state=0)
    header = ",".join([*(f"f{column}" for column in range(62)), "label"])
    np.savetxt(folder / "table.csv", np.c_[x, labels], "%.6g", ",", header=header, comments="")
    return folder / "table.csv"


def _case(options: Options, system: str, count: int, flags: list[str]) -> Case:
    folder = Path(tempfile.mkdtemp(prefix=system, dir=options.work))
    data = (
        _table(count, folder)
        if system == "boic"
        else samples.table(THUMBNAILS, count, folder, generated=True)
    )
    typed = [f"--data={data}", *flags, "--split=holdout", "--noablations"]
    run = partial(jobs.training_run, system, typed, folder / "out", folder / "cache")
    return Case("job", 1, {"boneax": run}, describe=jobs.described)


def cases(options: Options) -> Cases:
    return {
        f"{system} on {count:,} {rows}": partial(_case, options, system, count, flags)
        for system, size, rows, flags in (
            ("boic", 1144, "rows of 62 features", []),
            ("dtbv", 1874, "thumbnails", TINY_NETWORK),
            ("hrd", 4000, "thumbnails, one epoch", [*TINY_NETWORK, "--epochs=1", "--batch_size=64"]),
        )
        for count in ([jobs.TINY_IMAGES] if options.tiny else [size, 10 * size])
    }
