"""Each command's work and what it prints. Each imports what it needs, for imports are most of a small job."""

import io
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import jax

import boneax
from boneax import devices
from boneax.cli import display, flags
from boneax.data.cache import demo_folder
from boneax.errors import UsageError
from boneax.report import explained, tables
from boneax.run import summary
from boneax.settings.commands import Command, Job, Prediction, Study, Training
from boneax.settings.viewer import Viewer
from boneax.systems import RECIPES

MOST_NOTES = 8


def configure_jax(settings: Command) -> None:
    boneax.configure(deterministic=settings.deterministic)
    if not settings.profile:  # nothing else reads the source lines of each operation
        jax.config.update("jax_traceback_in_locations_limit", 0)
    if settings.device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    if isinstance(settings, Job) and settings.distributed:
        devices.join()
    if settings.device == "gpu" and jax.default_backend() != "gpu":
        raise UsageError(
            "--device=gpu, but JAX finds no GPU: install the cuda12 extra, or give --device=cpu."
        )


def one_voice() -> AbstractContextManager:
    """Of a job's processes, only the first prints its results."""
    return nullcontext() if devices.is_first_process() else redirect_stdout(io.StringIO())


def profiled(folder: str) -> AbstractContextManager:
    return (
        jax.profiler.trace(Path(folder).expanduser(), create_perfetto_trace=True) if folder else nullcontext()
    )


def _scores(metrics: Mapping[str, Any]) -> None:
    split = f" {tables.split_in_words(metrics['split'])}." if "split" in metrics else ""
    positive = f" Positive class: {metrics['positive']}." if metrics["positive"] else ""
    print(f"{'SYNTHETIC DATA. ' * metrics['synthetic']}{metrics['test']['n']} test rows.{split}{positive}\n")
    if metrics["simulated_reader"] is not None:
        print(f"{tables.simulated(metrics['simulated_reader'])}\n")
    display.table(tables.headline(metrics))
    if variants := metrics.get("variants"):
        if variants[0]["count"] > 1:
            print(f"Mean ± SD over {variants[0]['count']} {variants[0]['over']}:")
        display.table(tables.variants(variants))


def _close(folder: Path, *names: str) -> None:
    print(f"Ran on {summary.environment()['device']}.")
    for name in names:
        print(f"{Path(name).stem.capitalize()}: {folder / name}")


def train(system: str, settings: Training) -> None:
    from boneax.run import planning, training

    if settings.dry_run:
        with display.progress_shown():
            preview = planning.preview(settings)
        print(f"{preview['rows']} rows. Columns: {', '.join(preview['columns']) or 'none but the label'}.")
        print(f"{tables.split_in_words(preview['split'])}.\n")
        display.table(tables.folds(preview["split"]))
        display.notes(preview["notes"])
        return
    with display.progress_shown():
        finished = training.train(system, settings)
    _scores(finished.metrics)
    notes = finished.metrics["notes"]
    display.notes(notes if len(notes) <= MOST_NOTES else [*notes[:MOST_NOTES], "the report has more."])
    _close(finished.folder, "report.html")


def predict(settings: Prediction) -> None:
    from boneax.run import prediction

    with display.progress_shown():
        done = prediction.predict(settings)
    if done.slides:
        display.table(done.slides)
    if any(done.counts.values()):
        display.table(tables.Table(["Predicted", "Rows"], [[c, str(n)] for c, n in done.counts.items()]))
    if done.metrics:
        _scores(done.metrics)
    display.notes(done.notes)
    pages = {"report.html": done.metrics, "slides.html": done.slides, explained.PAGE: settings.explain}
    _close(done.folder, "predictions.csv", *(name for name, written in pages.items() if written))
    if done.skipped:
        raise UsageError(f"{len(done.skipped)} files could not be used: see {done.folder / 'skipped.csv'}.")


def compare_optimisers(settings: Study) -> None:
    from boneax.report import study as study_report
    from boneax.run import study

    with display.progress_shown():
        done = study.run(settings)
    print(f"Median best fitness. + is significantly better than {done.metrics['reference']}, − worse.\n")
    display.table(study_report.table(done.metrics))
    _close(done.folder, "report.html")


def _demo_model(system: str) -> Path:
    """Trained once, and kept in the cache."""
    from boneax.run import training

    preset = f"--flagfile=flags/{'' if system == 'boic' else f'{system}_'}demo.flags"
    out = demo_folder() / "runs" / boneax.__version__ / system
    if not (out / "model.safetensors").exists():
        quickly = [f"--out={out}", "--overwrite", "--split=holdout", "--noablations", "--noreport_images"]
        training.train(system, flags.parse(Training(recipe=RECIPES[system]), [preset, *quickly]))
    return out / "model.safetensors"


def view(settings: Viewer) -> None:
    from boneax import viewer

    viewer.serve(settings, _demo_model, lambda url: print(f"Viewer: {url} (Ctrl-C stops it)", flush=True))
