import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from boneax import backbones, data
from boneax.backbones import gradcam
from boneax.cli.main import main
from boneax.data import images
from boneax.imaging import overlay
from boneax.imaging.measures import GROUPS
from boneax.systems import explanation, head, model_file, typical
from boneax.systems.model import ALL_GROUPS, joined

STORED = Path(__file__).parents[1] / "stored"
IMAGE = STORED / "images/synthetic1.png"
TINY = ("--backbone=mixnet_tiny", "--weights=none", "--image_size=32", "--split=holdout", "--noablations")


def stored(system):
    return model_file.load(STORED / f"format1-{system}/model.safetensors")


@pytest.fixture(scope="module")
def boic(radiographs, tmp_path_factory):
    """A run on a copy of the radiographs, in which two labels are wrong."""
    root = tmp_path_factory.mktemp("boic")
    shutil.copytree(radiographs, root / "data")
    for number in (0, 3):
        (root / f"data/fractured/{number}.png").rename(root / f"data/normal/<b>{number}.png")
    fuzzy = ("--components=4", "--anfis_rules=3", "--anfis_trainer=least_squares", "--split=kfold")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("boneax.configure", lambda **_: None)
        assert main(["boic", f"--data={root / 'data'}", f"--out={root / 'run'}", *TINY, *fuzzy]) == 0
    return root / "run"


@pytest.mark.parametrize("system", ["boic", "dtbv", "fracture", "hrd"])
def test_an_explanation_has_the_answer_that_prediction_gives(system):
    model = stored(system)
    found, predicted = explanation.explain(model, IMAGE), model.predict_images([IMAGE])
    np.testing.assert_allclose(found.probabilities, predicted.probabilities[0], atol=1e-4)
    assert list(found.heat_maps) == list(model.backbones)
    shapes = {one.shape[:2] for name, one in (found.pictures | found.heat_maps).items() if name != "wavelet"}
    width, height = Image.open(IMAGE).size
    assert len(shapes) == 1 and np.divide(*shapes.pop()) == pytest.approx(height / width, abs=0.01)


@pytest.mark.parametrize("system", ["boic", "dtbv"])
def test_the_slope_through_anfis_and_the_svm_matches_finite_differences(system):
    model = stored(system)
    params, row = model.heads[ALL_GROUPS], joined(explanation.explain(model, IMAGE).features, ALL_GROUPS)
    slope = head.slope(model.recipe, params, row, 0)
    step = 0.01 * params["scaling"]["scale"][None] * np.sign(slope)
    ends = np.log(head.probabilities(model.recipe, params, np.vstack([row + step, row - step])))
    rise = ends[0, 0] - ends[0, 1] - (ends[1, 0] - ends[1, 1])
    assert rise > 0.001 and np.sum(2 * step * slope) == pytest.approx(rise, rel=0.03)


def test_grad_cam_of_a_pooled_network_is_the_class_activation_map():
    """Selvaraju et al. 2017, §3.1: the two are the same there."""
    backbone, image = backbones.load("mixnet_tiny", "none"), images.load(IMAGE, [64])[0]
    weights = np.random.default_rng(0).normal(size=(1, backbone.width)).astype(np.float32)
    maps = jax.jit(backbones.Backbone.apply)(backbone, jnp.asarray(image[None]))["feature_map"][0]
    found = gradcam.evidence(gradcam.forward(backbone, image), weights)
    np.testing.assert_allclose(found, np.asarray(maps) @ weights[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("frame", [{"trim": 0, "pad": False}, {"trim": 0.1, "pad": True}])
def test_heat_lands_where_the_network_saw_it_whatever_the_framing(frame):
    pixels = np.zeros((300, 120, 3), np.uint8)
    pixels[60:70, 80:90] = 255
    (square,) = images.load(Image.fromarray(pixels), [128], **frame)
    heat = overlay.unframed(overlay.heat(square[..., 0].astype(np.float32)), like=pixels, **frame)
    centre = [np.average(axis, weights=heat) for axis in np.indices(heat.shape)]
    np.testing.assert_allclose(centre, [64.5, 84.5], atol=1.5)


def test_a_verdict_moves_the_odds_by_bayes_rule_even_if_no_reader_was_trained():
    model = stored("hrd")
    found = explanation.explain(model, IMAGE)
    assert not explanation.with_verdict(model, found, 0, 0.8).assumed
    del model.heads[ALL_GROUPS]["classifier"]["reader"]
    fused = explanation.with_verdict(model, found, 0, 0.8)
    assert fused.assumed
    assert np.divide(*fused.probabilities) == pytest.approx(4 * np.divide(*found.probabilities), rel=1e-3)


def test_each_method_has_its_own_answer_and_its_training_ranges(succeed, radiographs):
    succeed("fracture", f"--data={radiographs}", "--features=edge,gradient", "--measure_size=48", *TINY[3:])
    model, dataset = model_file.load("out/model.safetensors"), data.load(radiographs)
    methods = explanation.explain(model, IMAGE).methods
    broken = [images.load(path, [48])[0] for path in dataset.take(dataset.labels == "fractured").paths]
    edges = GROUPS["edge"].measure(np.stack(broken))
    np.testing.assert_allclose(methods["edge"].ranges[0, :, 2], np.median(edges, axis=0), rtol=1e-5)
    np.testing.assert_allclose(methods["edge"].ranges[0, :, 4], edges.max(axis=0), rtol=1e-5)
    assert not np.allclose(methods["edge"].probabilities, methods["gradient"].probabilities)


def test_the_report_explains_the_mistakes_and_names_stay_text(boic):
    report = (boic / "report.html").read_text(encoding="utf-8").partition("The worst mistakes")[2]
    assert "normal/&lt;b&gt;" in report and "<b>" not in report
    assert "evidence in mixnet_tiny" in report and "strength" in report


def test_typical_images_fire_their_rule_and_are_dropped_when_changed(boic, tmp_path):
    path = boic / "model.safetensors"
    model, found = model_file.load(path), typical.at_hand(path)
    shown = [(rule, paths[0]) for rule, paths in found.items() if paths]
    assert shown and all(explanation.explain(model, one).rules[0].number == rule for rule, one in shown)
    rule, changed = shown[0]
    shutil.copy(IMAGE, changed)
    assert typical.at_hand(path)[rule] == found[rule][1:]
    shutil.copy(boic / typical.FILE, tmp_path)
    assert typical.at_hand(shutil.copy(STORED / "format1-boic/model.safetensors", tmp_path)) == {}


def test_prediction_marks_the_unfamiliar_and_explains_each_image(boic, succeed, radiographs):
    Path("new").mkdir()
    shutil.copy(radiographs / "normal/1.png", "new/a bone #1.png")
    shutil.copy(data.load("demo").paths[0], "new/tile.png")
    Image.fromarray(np.uint8(np.indices((64, 64)).sum(axis=0) // 4 % 2 * 255)).save("new/stripes.png")
    given = ("predict", f"--model={boic / 'model.safetensors'}", "--data=new")
    _, rows = succeed(*given, "--explain")
    marked = {row["image"]: row["unfamiliar"] for row in rows}
    assert marked == {"a bone #1.png": "false", "stripes.png": "true", "tile.png": "true"}
    pictures, page = (
        list(Path("out/explanations").iterdir()),
        Path("out/explanations.html").read_text("utf-8"),
    )
    assert len(pictures) == 9 and all(f'"explanations/{picture.name}"' in page for picture in pictures)

    Path("out/explanations/mine.png").touch()
    succeed(*given, "--overwrite", "--profile=trace")
    assert [path.name for path in Path("out/explanations").iterdir()] == ["mine.png"]
    assert "explanations.html" not in json.loads(Path("out/.written.json").read_text())
    assert list(Path("trace").rglob("perfetto_trace.json.gz"))
