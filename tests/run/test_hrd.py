import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from boneax.backbones import finetune

TINY = ("--backbone=mixnet_tiny", "--weights=none", "--image_size=32", "--unfreeze=", "--batch_size=8")
TINY += ("--epochs=3", "--learning_rate=0.01")
KILLED_AT_STEP_SIX = """
import os, sys, boneax
from boneax.backbones import finetune
from boneax.cli.main import main
finetune.CHECKPOINT_SECONDS, schedule = 0, finetune.schedule
finetune.schedule = lambda step, steps: os._exit(9) if step == 6 else schedule(step, steps)
boneax.configure = dict  # the same XLA settings as the tests' own process
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def mura(radiographs, tmp_path_factory):
    """MURA's layout: two views a study, two body parts, and a third of the patients under valid."""
    root = tmp_path_factory.mktemp("mura") / "MURA-v1.1"
    for label, ending in (("fractured", "positive"), ("normal", "negative")):
        for number, image in enumerate(sorted((radiographs / label).iterdir())):
            patient = number // 2 + 100 * (ending == "positive")
            split, part = ("valid", "train", "train")[patient % 3], ("XR_HAND", "XR_WRIST")[patient % 2]
            study = root / split / part / f"patient{patient:05}" / f"study1_{ending}"
            study.mkdir(parents=True, exist_ok=True)
            shutil.copy(image, study / f"image{number % 2 + 1}.png")
    return root


def test_muras_own_split_with_a_real_reader(succeed, command, mura):
    images = sorted(path.relative_to(mura).as_posix() for path in mura.rglob("image1.png"))
    Path("reader.csv").write_text(
        "image,reader\n" + "".join(f"{name},{int('positive' in name)}\n" for name in images)
    )
    metrics, rows = succeed("hrd", f"--data={mura}", "--verdicts=reader.csv", *TINY)
    assert all(row["image"].startswith("valid/") for row in rows)
    assert (metrics["test"]["n"], metrics["per_study"]["n"], metrics["reader"]["n"]) == (12, 6, 6)
    assert len(metrics["per_part"]) == len(metrics["per_study"]["per_part"]) == 2
    assert metrics["simulated_reader"] is None and "imulated" not in Path("out/report.html").read_text()
    assert [variant["name"] for variant in metrics["variants"]][1:] == [
        "mixnet_tiny",
        "fusion=confusion",
        "fusion=bayes",
    ]

    predict = ("predict", "--model=out/model.safetensors", f"--data={mura}")
    fused, alone = (
        {row["image"]: row for row in succeed(*predict, *extra, out=out)[1]}
        for out, extra in (("fused", ["--verdicts=reader.csv"]), ("alone", []))
    )
    for row in rows:
        with_verdicts, without = (float(table[row["image"]]["p_positive"]) for table in (fused, alone))
        assert with_verdicts == pytest.approx(float(row["p_positive"]), abs=1e-4)
        assert {"positive": 1, "negative": -1, "": 0}[row["reader"]] == (with_verdicts > without) - (
            with_verdicts < without
        )
    assert max(float(row["dropout_sd"]) for row in rows) > 0
    assert command("hrd", f"--data={mura}", "--verdicts=reader.csv", "--simulated_reader=0.7", *TINY) == 1


def test_a_simulated_reader_is_named_everywhere_and_each_network_trains_once(
    succeed, command, mura, monkeypatch
):
    fits, fit = [], finetune.fit
    monkeypatch.setattr(finetune, "fit", lambda *args, **kwargs: fits.append(1) or fit(*args, **kwargs))
    metrics, rows = succeed("hrd", f"--data={mura}", "--simulated_reader=0.75", *TINY)
    assert len(fits) == 1
    assert (
        metrics["simulated_reader"] == 0.75 and "simulated_reader" in rows[0] and "SIMULATED" in command.out
    )
    assert all(("simulated" in v["name"]) == (v["name"] != "mixnet_tiny") for v in metrics["variants"])
    figures = {
        path.stem: "simulated reader" in path.read_text() for path in Path("out/figures").glob("*.svg")
    }
    assert "boneax-reader-sweep" in figures
    assert all(marked or "learning" in name for name, marked in figures.items())


def test_a_run_killed_within_an_epoch_ends_as_an_unbroken_one(succeed, command, radiographs, monkeypatch):
    arguments = ["hrd", f"--data={radiographs}", "--noablations", *TINY, "--batch_size=6"]
    succeed(*arguments, out="unbroken")
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert (
        subprocess.run(
            [sys.executable, "-c", KILLED_AT_STEP_SIX, *arguments, "--out=out"], env=os.environ | root
        ).returncode
        == 9
    )

    with monkeypatch.context() as patch:
        patch.setattr("boneax.__version__", "99")
        assert command(*arguments, "--out=out") == 1
        assert "that only boneax 0." in command.errors[0]

    steps, schedule = [], finetune.schedule
    monkeypatch.setattr(finetune, "schedule", lambda step, total: steps.append(step) or schedule(step, total))
    succeed(*arguments)
    assert steps[0] == 6
    assert Path("out/model.safetensors").read_bytes() == Path("unbroken/model.safetensors").read_bytes()
