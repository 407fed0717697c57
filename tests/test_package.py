"""What a newcomer meets first."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from boneax import api
from boneax.cli import flags
from boneax.cli.main import COMMANDS, main
from boneax.errors import UsageError

ROOT = Path(__file__).parents[1]
PRESETS = sorted(ROOT.glob("flags/*.flags"))


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.stem)
def test_a_preset_is_found_from_any_folder_by_the_command_in_its_header(preset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, *arguments = preset.read_text().partition("\n")[0].removeprefix("# python -m train.").split()
    assert f"--flagfile=flags/{preset.name}" in arguments
    defaults = COMMANDS[command][1]
    settings = flags.parse(defaults, arguments)
    assert settings.recipe != defaults.recipe and settings.recipe.candidates()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_misspelt_flag_suggests_the_right_one(command, capsys):
    assert main([command, "--devise=cpu"]) == 1
    assert "Did you mean: device" in capsys.readouterr().err


def test_prediction_imports_no_library_that_only_training_needs(tmp_path):
    stored = ROOT / "tests/stored"
    arguments = ["predict", f"--model={stored}/format1-dtbv/model.safetensors", f"--out={tmp_path}/out"]
    script = (
        f"import sys; from boneax.cli.main import main; main({[*arguments, f'--data={stored}/images']}); "
        "print({'sklearn.base', 'scipy.stats', 'matplotlib', 'openslide', 'starlette'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.endswith("set()\n") and (tmp_path / "out/predictions.csv").exists()
    assert "Warning" not in done.stderr


def test_the_library_fits_the_model_that_the_command_keeps(tmp_path):
    given, images = {"features": ("edge",), "measure_size": 64}, api.load_data("demo-radiographs")
    run = api.train("fracture", data="demo-radiographs", out=str(tmp_path), folds=2, ablations=False, **given)
    model = api.fit("fracture", images, **given)
    np.testing.assert_array_equal(
        model.predict(images).probabilities, run.model.predict(images).probabilities
    )
    right = np.array(model.classes)[model.predict(images).predicted] == images.labels
    assert api.evaluate(model, images)["test"]["accuracy"] == pytest.approx(right.mean())
    with pytest.raises(UsageError, match="No row is labelled"):
        api.evaluate(model, api.load_data("demo"))
