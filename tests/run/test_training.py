import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from boneax.systems import extraction, model_file
from boneax.systems.fitting import Fitter

SMALL_HERD = ("--anfis_rules=3", "--eho_generations=4")
TINY = ("--backbone=mixnet_tiny", "--weights=none", "--image_size=64")


def probabilities(rows):
    return np.array([[float(value) for name, value in row.items() if name.startswith("p_")] for row in rows])


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.append(args) or original(*args, **kwargs))
    return calls


def test_boic_writes_every_file_and_its_flags_repeat_it(succeed, command, table):
    metrics, rows = succeed("boic", f"--data={table}", "--folds=3", "--report_by=site", *SMALL_HERD)
    assert command.out.strip().endswith("out/report.html")
    written = {path.name for path in Path("out").iterdir()}
    assert written >= {
        "model.safetensors",
        "report.html",
        "run.flags",
        "variants.csv",
        "variants.tex",
        "figures",
    }
    assert "unfinished" not in written

    labels = [row["label"] for row in rows]
    assert [row["image"] for row in rows] == [f"r{number}" for number in range(120)]
    assert metrics["test"]["accuracy"] == accuracy_score(labels, [row["predicted"] for row in rows]) > 0.85
    assert metrics["test"]["auc"] == pytest.approx(roc_auc_score(labels, probabilities(rows)[:, 1]), abs=1e-3)
    assert (metrics["train"]["n"], metrics["positive"], metrics["baseline"]["always"]) == (
        240,
        "tumor",
        "normal",
    )
    assert {name: scores["n"] for name, scores in metrics["subgroups"]["site"].items()} == {
        "north": 50,
        "south": 70,
    }
    assert [variant["name"][:8] for variant in metrics["variants"]] == [
        "this run",
        "without ",
        "one rule",
        "random s",
    ]
    assert "http" not in Path("out/report.html").read_text()

    assert succeed("boic", "--flagfile=out/run.flags", out="again")[1] == rows


def test_the_demo_learns_and_its_model_is_the_one_that_was_scored(succeed, command):
    metrics, tested = succeed("boic", "--flagfile=flags/demo.flags", "--noablations")
    assert "SYNTHETIC" in command.out and "Synthetic data" in Path("out/report.html").read_text()
    assert metrics["test"]["accuracy"] > 0.75
    _, predicted = succeed("predict", "--model=out/model.safetensors", "--data=demo", out="predicted")
    by_name = {row["image"]: row for row in predicted}
    np.testing.assert_allclose(
        probabilities([by_name[row["image"]] for row in tested]), probabilities(tested), atol=1e-4
    )


def test_variants_share_features_and_never_pick_the_saved_model(succeed, radiographs, monkeypatch, tmp_path):
    monkeypatch.setenv("BONEAX_CACHE", str(tmp_path / "cache"))
    passes = counting(monkeypatch, extraction, "_stream")
    arguments = [
        "fracture",
        f"--data={radiographs}",
        "--features=edge,wavelet",
        "--measure_size=64",
        "--folds=3",
    ]
    compared = ["--compare=features=edge,edge+wavelet", "--compare=classifier=knn", "--repeats=2"]
    metrics, _ = succeed(*arguments, *compared)
    own, _, same, _ = metrics["variants"]
    assert (same["mean"], same["over"], same["count"]) == (own["mean"], "seeds", 2)
    assert own["sd"]["auc"] == pytest.approx(np.std([seed["auc"] for seed in own["each"]], ddof=1))
    with Path("out/variants.csv").open() as file:
        assert [row["variant"] for row in csv.DictReader(file)][1:] == [
            "features=edge",
            "features=edge+wavelet",
            "classifier=knn",
        ]
    model = model_file.load("out/model.safetensors")
    assert (model.recipe.classifier, set(model.heads)) == ("svm", {"all", "edge", "wavelet"})

    succeed(*arguments, "--svm_kernel=linear", out="cached")
    assert len(passes) == 1
    succeed(*arguments, "--trim=0.1", out="trimmed")
    assert len(passes) == 2


def test_with_shuffled_labels_selection_and_tuning_score_as_chance(succeed):
    random = np.random.default_rng(0)
    lines = [",".join([*map(str, random.normal(size=1500).round(3)), "ab"[row % 2]]) for row in range(120)]
    Path("noise.csv").write_text("\n".join([",".join([*(f"f{i}" for i in range(1500)), "label"]), *lines]))
    metrics, _ = succeed("dtbv", "--data=noise.csv", "--select_k=10,30")
    assert metrics["train"]["auc"] > 0.7
    assert metrics["calibration"]["expected_calibration_error"] < 0.12
    assert 0.35 < metrics["test"]["auc"] < 0.65


def test_test_rows_change_nothing_that_is_learnt(succeed, table):
    header, *lines = table.read_text().splitlines()
    Path("train.csv").write_text("\n".join([header, *lines[:80]]))
    Path("few.csv").write_text("\n".join([header, *lines[80:90]]))
    flipped = [
        line.replace("tumor", "?").replace("normal", "tumor").replace("?", "normal") for line in lines[80:]
    ]
    Path("wrong.csv").write_text("\n".join([header, *flipped]))
    arguments = ["dtbv", "--data=train.csv", "--select_k=2,4", "--choose=scaling=standard,rank"]
    (_, few), (metrics, wrong) = (
        succeed(*arguments, f"--test_data={name}.csv", out=name) for name in ("few", "wrong")
    )
    np.testing.assert_allclose(probabilities(few), probabilities(wrong[:10]), atol=1e-6)
    assert metrics["test"]["accuracy"] < 0.2
    assert metrics["model"]["chosen"]["scaling"] == model_file.load("wrong/model.safetensors").recipe.scaling


def test_a_stopped_run_resumes_and_ends_as_an_unbroken_one(succeed, command, table, monkeypatch):
    arguments = ["dtbv", f"--data={table}", "--noablations"]
    _, unbroken = succeed(*arguments, out="unbroken")
    fits, fit = [], Fitter.fit

    def interrupted(*args, **kwargs):
        fits.append(1)
        if len(fits) == 4:
            raise KeyboardInterrupt
        return fit(*args, **kwargs)

    monkeypatch.setattr(Fitter, "fit", interrupted)
    assert command(*arguments, "--out=out") == 130
    assert command(*arguments, "--out=out", "--seed=1") == 1
    assert "other settings" in command.errors[-1]
    assert succeed(*arguments)[1] == unbroken
    assert len(fits) == 4 + 1 + 3


def test_copies_stay_on_one_side_and_a_dry_run_trains_nothing(succeed, command, radiographs):
    shutil.copytree(radiographs, "data")
    for copy in range(8):
        shutil.copy("data/fractured/0.png", f"data/normal/copy{copy}.png")
    assert command("boic", "--data=data", "--dry_run") == 0
    assert "labelled differently" in command.out
    assert not Path("runs").exists()
    metrics, rows = succeed("fracture", "--data=data", "--features=gradient", "--measure_size=64")
    assert metrics["split"]["groups"] == 36
    assert (
        len({row["p_normal"] for row in rows if "copy" in row["image"] or row["image"] == "fractured/0.png"})
        == 1
    )


def test_labels_and_names_stay_text(succeed, table):
    hostile = (
        table.read_text()
        .replace("tumor", "<script>$x^$")
        .replace("normal", "=1+_1")
        .replace("r7,", "@SUM(A1),")
    )
    Path("hostile.csv").write_text(hostile)
    _, rows = succeed("dtbv", "--data=hostile.csv")
    assert "<script>" not in Path("out/report.html").read_text()
    assert (rows[7]["image"], rows[7]["label"]) == ("'@SUM(A1)", "'=1+_1")


def test_prediction_lists_what_it_skips_and_does_the_rest(succeed, command, radiographs, table):
    succeed("dtbv", f"--data={radiographs}", *TINY, "--folds=2")
    shutil.copytree(radiographs / "fractured", "new")
    Path("new/empty.png").touch()
    assert command("predict", "--model=out/model.safetensors", "--data=new", "--out=predicted") == 1
    assert Path("predicted/skipped.csv").read_text().splitlines()[1].startswith("empty.png,empty")
    with Path("predicted/predictions.csv").open() as file:
        assert [row["predicted"] for row in csv.DictReader(file)] == ["fractured"] * 12
    assert len(succeed("predict", "--model=out/model.safetensors", "--data=new/0.png", out="one")[1]) == 1
    assert command("predict", "--model=out/model.safetensors", f"--data={table}") == 1
    assert command("predict", "--model=out/model.safetensors", "--data=new", "--out=out", "--overwrite") == 1


def test_a_users_membership_and_variant_join_by_name(succeed, command, table):
    Path("my_ideas.py").write_text(
        "import jax\nfrom boneax import eho\n"
        "def laplace(z): return -abs(z)\n"
        "def ask(key, herd): return herd.position + jax.random.normal(key, herd.position.shape) / 9, None\n"
        "walk = eho.Variant(ask)\n"
    )
    own = ("--membership=my_ideas:laplace", "--eho=my_ideas:walk")
    succeed("boic", f"--data={table}", "--split=holdout", "--noablations", *own, *SMALL_HERD)
    predict = ("predict", "--model=out/model.safetensors", f"--data={table}")
    assert command(*predict) == 1
    assert "--membership=my_ideas:laplace" in command.errors[0]
    assert succeed(*predict, own[0], out="predicted")[0]["test"]["accuracy"] > 0.85

    study = (
        "--variants=random,my_ideas:walk",
        "--functions=sphere,ackley",
        "--dimension=5",
        "--eho_generations=40",
    )
    assert command("eho", *study, "--out=study") == 0
    ours, random, walk = json.loads(Path("study/metrics.json").read_text())["variants"]
    assert (ours["mean_rank"], random["outcomes"]["sphere"], walk["name"]) == (1, -1, "my_ideas:walk")
