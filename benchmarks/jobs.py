"""Each system's paper preset beside a script of the same job: a fresh process, from files to metrics.

Both sides get the same images, weights, outer and inner folds, grids, epochs and herd. The feature cache is
empty. boneax's ablations and single-group classifiers are off, and so is early stopping, so that all epochs
run on both sides. Each side draws its own random numbers and resizes with its own library, so the scores are
near, not equal: a job fails if its AUCs lie more than three standard errors apart.
"""

import importlib
import json
import math
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import networks, processes, samples
from benchmarks.timing import Case, Cases, Contender, Options
from boneax import systems
from boneax.anfis.rows import INNER_FOLDS
from boneax.backbones import catalogue, checkpoints
from boneax.cli import flags
from boneax.evaluation.splits import inner_folds
from boneax.run import planning
from boneax.settings.commands import Training
from boneax.systems.fitting import FUSION_FOLDS

IMAGES = {"boic": 60, "dtbv": 300, "fracture": 300, "hrd": 120}
PEERS = {"boic": ("timm", "mealpy"), "dtbv": ("timm",), "fracture": ("pywt",), "hrd": ("timm",)}
TINY_IMAGES = 40
TINY_FLAGS = ["--image_size=32", "--measure_size=64", "--epochs=1", "--eho_generations=2", "--anfis_epochs=2"]
Scores = list[dict[str, float]]
"""Of each split's test rows."""


def resized(options: Options) -> list[str]:
    """The flags that --tiny, --epochs and --side stand for."""
    given = {"epochs": options.epochs, "image_size": options.side}
    return TINY_FLAGS * options.tiny + [f"--{name}={value}" for name, value in given.items() if value]


def arguments(system: str, table: Path, options: Options) -> list[str]:
    preset = f"--flagfile={processes.ROOT / 'flags' / f'{system}_paper.flags'}"
    # MixNet has seeded random weights on both sides.
    seeded = (
        [f"--weights={networks.weights('mixnet_s', replace(options, seeded=True))}"]
        if system == "boic"
        else []
    )
    plain = ["--noablations", "--nogroup_classifiers", "--patience=1000000"]
    return [preset, f"--data={table}", *seeded, *plain, *resized(options)]


def plan(system: str, typed: list[str]) -> dict[str, Any]:
    """What a script needs to do the job that boneax does with these flags."""
    settings = flags.parse(Training(recipe=systems.RECIPES[system]), typed)
    assert isinstance(settings, Training)
    planned, recipe = planning.checked(settings, None), settings.recipe
    labels, groups = planned.cohort.labels, planned.own.groups

    def part(rows: np.ndarray) -> dict[str, list]:
        folds = FUSION_FOLDS if recipe.fuses else INNER_FOLDS
        return {
            "train": rows.tolist(),
            "inner": inner_folds(labels[rows], groups[rows], folds, planned.own.seed).tolist(),
        }

    sources = recipe.network.sources if "backbone" in recipe.features else {}
    job = {
        "paths": [str(path) for path in planned.cohort.dataset.paths or ()],
        "labels": labels.tolist(),
        "everything": part(np.arange(len(labels))),
        "splits": [
            [part(fold.train) | {"test": fold.test.tolist()} for fold in partition.folds]
            for (partition,) in planned.partitions.values()
        ],
        "weight_files": {
            name: str(checkpoints.find(source or str(catalogue.entry(name).repository), ()).path)
            for name, source in sources.items()
        },
    }
    return {"flags": settings.as_flags(), "job": job}


def scores(out: Path) -> Scores:
    metrics = json.loads((out / "metrics.json").read_text())
    return [variant["test"] for variant in metrics["variants"] or [metrics]]


def described(found: Scores) -> str:
    return "; ".join("AUC {auc:.3f}, accuracy {accuracy:.3f} on {n}".format(**test) for test in found)


def standard_errors(ours: Scores, theirs: Scores) -> float:
    """The largest gap in AUC, in units of what chance alone would give two tests of that size."""
    if [test["n"] for test in ours] != [test["n"] for test in theirs]:
        return math.inf
    # With two even classes and no signal, an AUC's variance is 1 / 3n.
    return max(
        abs(a["auc"] - b["auc"]) / math.sqrt(2 / (3 * a["n"])) for a, b in zip(ours, theirs, strict=True)
    )


def forget_features(cache: Path) -> None:
    for entry in cache.glob("*"):
        if entry.name != "compiled-programs":
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def training_run(system: str, typed: list[str], out: Path, cache: Path) -> Contender:
    run = partial(processes.run, f"train.{system}", [*typed, f"--out={out}"], BONEAX_CACHE=cache)
    return Contender(run, lambda _: scores(out), once=True)


def job(system: str, options: Options) -> Case:
    count = options.images or (TINY_IMAGES if options.tiny else IMAGES[system])
    table = samples.table(samples.FOR_SYSTEM[system], count, options.work)
    typed, folder = arguments(system, table, options), Path(tempfile.mkdtemp(prefix=system, dir=options.work))

    def ours(*, warm: bool) -> Contender:
        run = partial(training_run, system, typed, cache=folder / "cache")
        if warm and not (folder / "cache").exists():
            run(folder / "unmeasured").call()
        forget_features(folder / "cache")
        return run(folder / ("warm" if warm else "cold"))

    def script(*, tuned: bool) -> Contender:
        for name in PEERS[system] + ("onnxruntime",) * tuned:
            importlib.import_module(name)  # which also brings its files into memory, as boneax's are
        (folder / "plan.json").write_text(json.dumps(plan(system, typed)))
        out = folder / ("tuned" if tuned else "stock")
        given = [folder / "plan.json", out, *["--tuned"] * tuned]
        allocator = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"} if tuned else {}
        run = partial(processes.run, f"benchmarks.scripts.{system}", given, **allocator)
        return Contender(run, lambda _: scores(out), once=True)

    contenders = {
        "boneax, empty compilation cache": partial(ours, warm=False),
        "boneax, warm compilation cache": partial(ours, warm=True),
        "an ordinary script": partial(script, tuned=False),
    } | (
        {"a script with ONNX Runtime and channels-last": partial(script, tuned=True)}
        if system == "boic"
        else {}
    )
    unit, gap = f"job on {samples.described(table)}", "differs by {:.1f} standard errors"
    return Case(unit, 1, contenders, 3, standard_errors, described, difference_in_words=gap)


def cases(options: Options) -> Cases:
    def name(system: str) -> str:
        used = {"epochs": system in ("boic", "hrd"), "image_size": system != "fracture"}
        changed = [flag for flag in resized(replace(options, tiny=False)) if used[flag[2:].split("=")[0]]]
        return " ".join([f"{system}, the paper's preset", *changed])

    return {name(system): partial(job, system, options) for system in IMAGES}
