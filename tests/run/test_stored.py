"""What a release wrote opens in every later one. Add to tests/stored; never rewrite what is there."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from boneax import data
from boneax.cli import flags
from boneax.cli.main import COMMANDS
from boneax.errors import UsageError
from boneax.systems import model_file

STORED = Path(__file__).parents[1] / "stored"
RUNS = sorted(path.parent for path in STORED.glob("*/model.safetensors"))
MODEL = STORED / "format1-dtbv/model.safetensors"


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_a_stored_model_predicts_the_same_and_its_flags_still_parse(run, succeed):
    inputs = (f"--data={STORED / 'images'}", f"--verdicts={STORED / 'verdicts.csv'}")
    _, rows = succeed("predict", f"--model={run / 'model.safetensors'}", *inputs)
    with (run / "predictions.csv").open(encoding="utf-8") as file:
        expected = list(csv.DictReader(file))
    assert [row["predicted"] for row in rows] == [row["predicted"] for row in expected]
    found, wanted = ([float(row["p_normal"]) for row in table] for table in (rows, expected))
    np.testing.assert_allclose(found, wanted, atol=5e-3)

    model = model_file.load(run / "model.safetensors")
    settings = flags.parse(COMMANDS[model.system][1], [f"--flagfile={run / 'run.flags'}"])
    assert all(
        settings.recipe.settings_of(stage) == model.recipe.settings_of(stage) for stage in model.stages
    )


def test_every_system_has_a_stored_model_of_the_present_format():
    assert {f"format{model_file.FORMAT}-{name}" for name in ("boic", "dtbv", "fracture", "hrd")} <= {
        run.name for run in RUNS
    }


def test_a_damaged_foreign_or_newer_file_is_refused_by_name(tmp_path):
    content, arrays = MODEL.read_bytes(), {"x": np.zeros(1)}
    newer = {"boneax": json.dumps({"model": {"format": model_file.FORMAT + 1, "written_by": "9.0"}})}
    cases = {
        "truncated": (content[:-100], "damaged"),
        "flipped": (content[:-500] + bytes([content[-500] ^ 1]) + content[-499:], "damaged"),
        "relabelled": (content.replace(b"fractured", b"fracturex"), "damaged"),
        "text": (b"<html>", "no boneax model"),
        "foreign": (safetensors.numpy.save(arrays), "no boneax model"),
        "newer": (safetensors.numpy.save(arrays, newer), "newer boneax, 9.0"),
    }
    for name, (bad, complaint) in cases.items():
        (tmp_path / name).write_bytes(bad)
        with pytest.raises(UsageError, match=f"{name} .*{complaint}"):
            model_file.load(tmp_path / name)


def test_a_transposed_array_is_saved_as_it_reads(tmp_path):
    model, images = model_file.load(MODEL), data.load(STORED / "images", need_labels=False)
    classifier, before = model.heads["all"]["classifier"], model.predict(images).probabilities
    classifier["support"] = np.asfortranarray(classifier["support"])
    model_file.save(model, tmp_path / "again.safetensors")
    np.testing.assert_array_equal(
        model_file.load(tmp_path / "again.safetensors").predict(images).probabilities, before
    )


def test_a_full_disk_leaves_the_earlier_results_whole(succeed, command, table, monkeypatch):
    succeed("dtbv", f"--data={table}", "--noablations")
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    open_file = Path.open

    def fill_up(path, mode="r", *args, **kwargs):
        if mode == "xb" and (Path("out/.staged") / "report.html").exists():
            raise OSError(28, "No space left on device")
        return open_file(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", fill_up)
    assert command("dtbv", f"--data={table}", "--noablations", "--seed=1", "--out=out", "--overwrite") == 1
    assert "No space left" in command.errors[-1]
    assert {path: path.read_bytes() for path in before} == before


def test_outputs_hold_no_name_or_birth_date_and_the_model_no_path_or_id(succeed, radiographs):
    import pydicom
    from PIL import Image

    for number, path in enumerate(sorted(radiographs.rglob("*.png"))):
        scan = pydicom.Dataset()
        scan.PatientName, scan.PatientBirthDate, scan.PatientID = (
            "Surname^Given",
            "19570304",
            f"MRN{number // 2:04}",
        )
        scan.SOPClassUID = pydicom.uid.DigitalXRayImageStorageForPresentation
        scan.set_pixel_data(np.asarray(Image.open(path)), "MONOCHROME2", 8)
        Path("ward7", path.parent.name).mkdir(parents=True, exist_ok=True)
        scan.save_as(Path("ward7", path.parent.name, f"scan{number}"), enforce_file_format=True)
    shutil.copy("ward7/normal/scan20", "ward7/fractured/scan_copy")
    metrics, _ = succeed("fracture", "--data=ward7", "--features=edge", "--noreport_images", "--noablations")
    assert metrics["split"]["group_by"] == "patient"
    written = {path.name: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    assert not any(secret in content for secret in (b"Surname", b"19570304") for content in written.values())
    for name in ("model.safetensors", "report.html"):
        assert not any(
            secret in written[name] for secret in (b"MRN00", b"ward7", b"scan_copy", b"image/jpeg")
        )


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_one_radiograph_saved_fourteen_ways_gets_one_answer(run, succeed, real_data):
    _, rows = succeed(
        "predict", f"--model={run / 'model.safetensors'}", f"--data={real_data / 'ordinary_files/same'}"
    )
    found = {row["image"]: float(row["p_normal"]) for row in rows}
    assert list(found.values()) == pytest.approx([found["reference.png"]] * 14, abs=0.02)
