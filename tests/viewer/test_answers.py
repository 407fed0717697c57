import csv
import os
import sys

import numpy as np
import pytest

from boneax.errors import UsageError


@pytest.mark.parametrize("system", ["boic", "dtbv"])
def test_the_answer_is_that_of_predict_whether_stepped_to_or_dropped(viewer, stored, images, system):
    client = viewer(system, data=images[0].parent)
    (model,) = client.get("/api/models").json()["models"]
    with stored[system].with_name("predictions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert model["images"] == len(rows)
    for number, row in enumerate(rows):
        answer = client.answer(number)
        assert (answer["name"], model["classes"][answer["predicted"]]) == (row["image"], row["predicted"])
        expected = [float(row[f"p_{name}"]) for name in model["classes"]]
        np.testing.assert_allclose(answer["probabilities"], expected, atol=5e-3)
    assert client.answer((images[0].name, images[0].read_bytes())) == client.answer(0)


def test_a_bad_file_is_answered_with_its_cause(viewer, images):
    client, content = viewer("dtbv"), images[0].read_bytes()
    for cause, bad in {"empty": b"", "foreign": b"<html>", "truncated": content[:-200]}.items():
        response = client.ask("answer", ("a.png", bad))
        assert (response.status_code, cause in response.text) == (422, True)


def test_one_radiograph_in_every_format_gets_one_answer(viewer, real_data):
    client, same = viewer("dtbv"), real_data / "ordinary_files/same"
    expected = client.answer(("reference", (same / "reference.png").read_bytes()))["probabilities"]
    dicoms = sorted(same.glob("*.dcm"))
    assert dicoms
    for path in dicoms:
        found = client.answer((path.name, path.read_bytes()))["probabilities"]
        np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_need_not_be_unicode(viewer, images, tmp_path):
    name = os.fsdecode(b"caf\xe9.png")
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / name).write_bytes(images[0].read_bytes())
    client = viewer("hrd", data=tmp_path / "old")
    client.give(0, "normal")
    assert client.answer(0)["name"] == name
    assert ".png,normal" in client.get("/api/models/0/verdicts.csv").text


def test_tables_of_features_are_refused(viewer, train, tmp_path):
    table, random = tmp_path / "features.csv", np.random.default_rng(0)
    rows = [f"{random.normal(row % 2):.3f},{random.normal():.3f},{'ab'[row % 2]}" for row in range(40)]
    table.write_text("\n".join(["width,depth,label", *rows]))
    with pytest.raises(UsageError, match="is a table of features"):
        viewer("dtbv", data=table)
    model = train("dtbv", f"--data={table}", "--classifier=tree", "--reduce=none")
    with pytest.raises(UsageError, match="was trained on a table of features"):
        viewer(model)


def test_a_demo_is_trained_once_and_only_when_chosen(viewer, stored):
    trained = []
    client = viewer(train_demo=lambda system: trained.append(system) or stored[system])
    assert not any(model["open"] for model in client.get("/api/models").json()["models"])
    assert not trained
    opened = [client.post(f"/api/models/{number}/open").json() for number in (0, 0, 3)]
    assert trained == ["boic", "hrd"]
    assert [model["source"] for model in opened] == ["demo", "demo", "demo-radiographs"]
    assert client.answer(opened[0]["images"] - 1)["label"].startswith("synthetic")
    assert client.answer(0, model=3)["blind"]
