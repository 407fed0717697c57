"""What is wrong is said in one line, before anything is written."""

import shutil
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from boneax.cli import flags
from boneax.cli.main import COMMANDS
from boneax.settings import text

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--folds=many", "--folds=many can't be read: give a whole number"),
        ("--folds=1", "at least 2"),
        ("--folds=13", "more than the 12 groups by patient: give --folds=12"),
        ("--fold=3", "Did you mean: folds"),
        ("--split=bootstrap", "choose from auto, kfold, holdout"),
        ("--test_fraction=nan", "not a finite number"),
        ("--group_by=ward", "choose from"),
        ("--eho_elites=32", "cannot keep 32 elites"),
        ("--eho=stampede", "--eho=stampede is unknown"),
        ("--eho_clans=1000000", "limited to 100,000"),
        ("--gabor_size=8", "odd number"),
        ("--compare=colour=red", "--compare=FLAG=a,b"),
        ("--compare=anfis_rules=4,0", "--anfis_rules=0 is out of range"),
        ("--choose=classifier=svm,oracle", "--classifier=oracle is unknown"),
        ("--positive=sarcoma", "choose from normal, tumor"),
        ("--ignore_labels=tumor", "one class only"),
        ("--data=nowhere", "no folder or file"),
        ("--data=.", "is empty"),
        ("--flagfile=absent.flags", "absent.flags"),
        ("loose", "is not a flag"),
    ],
)
def test_a_wrong_setting(command, table, flag, complaint):
    assert command("boic", f"--data={table}", flag) == 1
    (line,) = command.errors
    assert complaint in line
    assert not list(Path().iterdir())


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_a_missing_gpu(command, table):
    assert command("boic", f"--data={table}", "--device=gpu") == 1
    assert "no GPU" in command.errors[0]


def test_missing_weights_are_never_random_weights(command, radiographs):
    assert command("boic", f"--data={radiographs}", "--weights=absent.safetensors") == 1
    assert "--weights" in command.errors[0] and "--backbone" in command.errors[0]


def test_a_folder_in_use_is_left_alone(command, table):
    Path("out").mkdir()
    Path("out/thesis.tex").write_text("mine")
    assert command("dtbv", f"--data={table}", "--out=out") == 1
    assert "--overwrite" in command.errors[0]
    assert command("dtbv", f"--data={table}", "--out=out", "--overwrite", "--noablations") == 0
    assert Path("out/thesis.tex").read_text() == "mine"


def test_every_unreadable_image_is_listed(command, radiographs):
    shutil.copytree(radiographs, "data")
    Path("data/normal/empty.png").touch()
    Path("data/fractured/page.jpg").write_text("<html>")
    assert command("fracture", "--data=data", "--features=edge") == 1
    assert [line.split(":")[0].strip() for line in command.errors[1:]] == [
        "fractured/page.jpg",
        "normal/empty.png",
    ]


def test_a_test_set_may_not_share_patients_or_images(command, table, radiographs):
    assert command("dtbv", f"--data={table}", f"--test_data={table}") == 1
    assert "the same patient" in command.errors[0]
    assert command("fracture", f"--data={radiographs}", f"--test_data={radiographs}", "--features=edge") == 1
    assert "the same image" in command.errors[0]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_gives_every_flag_without_importing_jax(name):
    script = f"import sys, boneax.cli.main as m; m.main(['{name}', '-h']); sys.exit('jax' in sys.modules)"
    shown = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, cwd=ROOT
    ).stdout.decode()
    names = [flag.name for flag in COMMANDS[name][1].flags()]
    assert len(names) == len(set(names))
    assert all(f"--{flag}=" in shown for flag in names)


@pytest.mark.parametrize("preset", sorted(ROOT.glob("flags/*.flags")), ids=lambda path: path.name)
def test_a_preset_is_found_from_any_folder_and_survives_being_written_out(preset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    defaults = COMMANDS[preset.read_text().split("train.")[1].split()[0]][1]
    settings = flags.parse(defaults, [f"--flagfile=flags/{preset.name}"])
    Path("run.flags").write_text(text.flag_file(settings))
    assert flags.parse(defaults, ["--flagfile=run.flags"]) == settings != defaults
