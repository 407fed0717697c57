"""What a user waits for: help, a second run, and a prediction by library, command and viewer.

The models have each system's default recipe, and are trained on a few dozen images when first needed.
"""

import csv
import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import jobs, processes, samples
from benchmarks.timing import Case, Cases, Contender, Options
from boneax import data, systems
from boneax.systems import model_file

TRAINING_IMAGES = 36
SHAPES = {"small": (256, 256), "large": (2880, 2304)}


def _flags(options: Options) -> list[str]:
    tiny = ["--backbone=mixnet_tiny", "--weights=none", "--depths=0", "--anfis_trainer=least_squares"]
    return [*tiny * options.tiny, *jobs.resized(options), "--split=holdout", "--noablations"]


def _model(system: str, options: Options) -> Path:
    out = options.work / "models" / "".join([system, *jobs.resized(options)])
    if not (out / "model.safetensors").exists():
        table = samples.table(samples.FOR_SYSTEM[system], TRAINING_IMAGES, options.work)
        typed = [f"--data={table}", *_flags(options), "--overwrite"]
        jobs.training_run(system, typed, out, options.work / "cache").call()
    return out / "model.safetensors"


def _library(model: Path, source: Path) -> Contender:
    loaded = model_file.load(model)
    return Contender(lambda: loaded.predict(data.load(source, need_labels=False)).probabilities)


def _command(model: Path, source: Path, folder: Path) -> Contender:
    """Its first call has an empty compilation cache, and the steady ones a warm one."""

    def probabilities(_: object) -> list[list[float]]:
        with (folder / "out" / "predictions.csv").open(encoding="utf-8-sig") as file:
            return [
                [float(p) for name, p in row.items() if name.startswith("p_")] for row in csv.DictReader(file)
            ]

    typed = [f"--model={model}", f"--data={source}", f"--out={folder / 'out'}", "--overwrite"]
    return Contender(
        partial(processes.run, "train.predict", typed, BONEAX_CACHE=folder / "cache"), probabilities
    )


def _viewer(model: Path, files: list[Path], folder: Path) -> Contender:
    """A whole answer, with its pictures. The viewer remembers its last image, so the files take turns."""
    typed = [f"--model={model}", "--port=0", f"--verdict_store={folder / 'verdicts.sqlite'}"]
    server = subprocess.Popen(
        [sys.executable, "-m", "train.viewer", *typed],
        env=processes.environment({"BONEAX_CACHE": folder / "viewer-cache", "PYTHONUNBUFFERED": 1}),
        cwd=processes.ROOT,
        stdout=subprocess.PIPE,
        text=True,
    )
    addresses = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stdout or ())
    if not (address := next(filter(None, addresses), None)):
        raise RuntimeError(f"The viewer ended with status {server.wait()}, and gave no address.")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(route: str, file: Path, query: str = "") -> bytes:
        with direct.open(
            f"{address[0]}api/models/0/{route}?name={file.name}{query}", file.read_bytes(), 600
        ) as reply:
            return reply.read()

    def answer(file: Path) -> list[float]:
        if (found := json.loads(ask("answer", file)))["blind"]:  # HRD first asks for a verdict, once
            ask("verdict", file, "&verdict=")
            found = json.loads(ask("answer", file))
        return found["probabilities"]

    def stop() -> None:
        server.kill()
        server.communicate()

    return Contender(
        lambda: processes.served(server.pid, lambda: list(map(answer, files))),
        lambda finished: finished.output[:1],
        count=len(files),
        close=stop,
    )


def one_image(system: str, options: Options, shape: tuple[int, int]) -> Case:
    model, folder = _model(system, options), Path(tempfile.mkdtemp(prefix=system, dir=options.work))
    random, files = np.random.default_rng(0), [folder / "first.jpg", folder / "second.jpg"]
    for file in files:
        cv2.imwrite(str(file), samples.radiograph(random, *shape))
    contenders = {
        "boneax, library": partial(_library, model, files[0]),
        "boneax, train.predict": partial(_command, model, files[0], folder),
        "boneax, viewer over HTTP": partial(_viewer, model, files, folder),
    }
    return Case("image", 1, contenders, 1e-3)


def many_images(system: str, options: Options) -> Case:
    model, folder = _model(system, options), Path(tempfile.mkdtemp(prefix=system, dir=options.work))
    table = samples.table(
        samples.FOR_SYSTEM[system], options.images or (8 if options.tiny else 300), options.work
    )
    paths, unlabelled = data.load(table).paths or (), folder / "images"
    unlabelled.mkdir()
    for path in paths:
        (unlabelled / path.name).symlink_to(path)
    contenders = {
        "boneax, library": partial(_library, model, unlabelled),
        "boneax, train.predict": partial(_command, model, unlabelled, folder),
    }
    return Case(f"image of {len(paths)}", len(paths), contenders, 1e-3)


def second_run(options: Options) -> Case:
    """DTBV's default run with empty caches, then again with another C."""
    count = options.images or (jobs.TINY_IMAGES if options.tiny else 300)
    table, folder = (
        samples.table(samples.TUMOURS, count, options.work),
        Path(tempfile.mkdtemp(dir=options.work)),
    )
    typed = [f"--data={table}", *(_flags(options) if options.tiny else jobs.resized(options))]
    run = partial(jobs.training_run, "dtbv", cache=folder / "cache")
    contenders = {
        "the first run": partial(run, typed, folder / "first"),
        "boneax, a second run with --svm_c=1,4,16": partial(
            run, [*typed, "--svm_c=1,4,16"], folder / "second"
        ),
    }
    return Case(f"run on {samples.described(table)}", 1, contenders, describe=jobs.described)


def manual() -> Case:
    commands = {
        f"boneax, train.{name}": partial(Contender, partial(processes.run, f"train.{name}", ["--help"]))
        for name in ("boic", "predict", "viewer")
    }
    return Case("command", 1, commands)


def cases(options: Options) -> Cases:
    found: Cases = {"Help": manual, "A second DTBV run": partial(second_run, options)}
    for system in systems.RECIPES:
        for size, shape in SHAPES.items():
            found[f"{system} predicts one {size} image, {shape[1]}×{shape[0]}"] = partial(
                one_image, system, options, shape
            )
        found[f"{system} predicts many images"] = partial(many_images, system, options)
    return found
