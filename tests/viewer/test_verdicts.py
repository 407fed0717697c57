import csv
import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from boneax import data
from boneax.errors import UsageError
from boneax.settings.data import DataSettings
from boneax.systems import model_file
from boneax.viewer.cases import Case
from boneax.viewer.verdict_store import Verdict, VerdictStore

CLASSES = ("fractured", "normal")


def exported(client, query=""):
    rows = csv.DictReader(io.StringIO(client.get(f"/api/models/0/verdicts.csv{query}").text))
    return [(row["image"], row["reader"], row["second_look"]) for row in rows]


def test_nothing_but_the_image_is_sent_before_the_verdict(viewer, folder):
    client = viewer("hrd", "dtbv", data=folder)
    blind = client.answer(0)
    assert blind.keys() == {"blind", "pictures"}
    assert [picture["name"] for picture in blind["pictures"]] == ["original"]
    assert not {"name", "label"} & client.answer(0, model=1).keys()
    assert client.ask("verdict", 0, verdict="perhaps").status_code == 422
    assert client.ask("verdict", 0).status_code == 422
    assert client.answer(0) == blind

    client.give(0, "")
    answer = client.answer(0)
    assert answer["reader"] == {"blind": "", "second_look": None, "fused": None}
    assert any(picture.get("heat") for picture in answer["pictures"])
    assert answer["name"].startswith(answer["label"])
    assert client.answer(0, model=1)["label"] == answer["label"]
    assert client.answer(1)["blind"]


def test_an_images_place_and_its_faults_give_no_label_away(viewer, folder):
    client = viewer("hrd", data=folder)
    for number in range(4):
        client.give(number, "")
    labels = [client.answer(number)["label"] for number in range(4)]
    assert labels != sorted(labels)
    (folder / client.answer(0)["name"]).write_bytes(b"")
    assert client.ask("answer", 0).text == "This file can't be used (empty: the file has no bytes)."


def test_the_fused_answer_is_that_of_predict_with_the_export(viewer, stored, folder, tmp_path):
    client = viewer("hrd", data=folder)
    for number in range(4):
        client.give(number, CLASSES[number // 2])
    (tmp_path / "export.csv").write_bytes(client.get("/api/models/0/verdicts.csv").content)
    dataset = data.load(folder, DataSettings(verdicts=str(tmp_path / "export.csv")))
    expected = dict(zip(dataset.names, model_file.load(stored["hrd"]).predict(dataset)[0], strict=True))
    for answer in map(client.answer, range(4)):
        fused = answer["reader"]["fused"]
        np.testing.assert_allclose(fused["probabilities"], expected[answer["name"]], atol=1e-3)
        assert fused["assumed_accuracy"] is None


def test_a_second_look_never_replaces_the_blind_verdict(viewer, folder):
    client = viewer("hrd", data=folder)
    client.give(0, "normal")
    first = client.answer(0)
    for verdict in ("", "fractured"):
        client.give(0, verdict)
    second = client.answer(0)["reader"]
    assert (second["blind"], second["second_look"]) == ("normal", "fractured")
    assert second["fused"]["probabilities"][0] > first["reader"]["fused"]["probabilities"][0]
    assert exported(client) == [(first["name"], "normal", "fractured")]


def test_verdicts_outlast_the_viewer_and_follow_their_images(viewer, folder, images, tmp_path):
    first = viewer("hrd", data=folder)
    for number in (0, 1, 3):
        first.give(number, "normal")
    assert first.ask("unread", 3).json() == 2
    names = [first.answer(number)["name"] for number in (0, 1, 3)]

    moved = shutil.copytree(folder, tmp_path / "moved")
    (moved / names[1]).write_bytes((folder / names[0]).read_bytes())
    second = viewer("hrd", data=moved)
    assert [second.answer(number)["blind"] for number in range(4)] == [False, True, True, False]
    assert [name for name, *_ in exported(second)] == sorted([names[0], names[2]])
    assert not exported(viewer("hrd", data=images[0].parent))
    first.give(2, "")
    assert first.ask("unread", 0).json() is None


def test_two_dropped_files_of_one_name_keep_their_own_verdicts(viewer, images):
    client = viewer("hrd")
    one, other = (("a.png", image.read_bytes()) for image in images[:2])
    client.give(one, "normal")
    assert client.answer(other)["blind"]
    assert exported(client, "?dropped") == [("a.png", "normal", "")]
    client.give(other, "fractured")
    assert [client.answer(file)["reader"]["blind"] for file in (one, other)] == ["normal", "fractured"]
    names = {name for name, *_ in exported(client, "?dropped")}
    assert len(names) == 2 and "a.png" not in names


def test_awkward_names_come_back_through_the_table_that_training_takes(viewer, images, tmp_path):
    names = ["=1+1.png", "-a.png", "@b;c|d.png", ' +e, "f".png', "'g.png", "骨折 é.png", "a.png"]
    (root := tmp_path / "awkward").mkdir()
    for name in names:
        shutil.copy(images[0], root / name)
    client, given = viewer("hrd", data=root), {}
    for number in range(len(names)):
        client.give(number, verdict := ("", *CLASSES)[number % 3])
        given[client.answer(number)["name"]] = verdict
    assert not any(name.lstrip().startswith(tuple("=+-@")) for name, *_ in exported(client))
    (table := tmp_path / "export.csv").write_bytes(client.get("/api/models/0/verdicts.csv").content)
    dataset = data.load(root, DataSettings(verdicts=str(table)), need_labels=False)
    assert dict(zip(dataset.names, dataset.columns["reader"], strict=True)) == given
    assert sorted(given) == sorted(names) and not dataset.notes


def test_a_verdict_that_came_with_the_data_counts_as_the_blind_one(viewer, images, tmp_path):
    (table := tmp_path / "earlier.csv").write_text(f"image,reader\n{images[2].name},1\n")
    client = viewer("hrd", data=images[0].parent, verdicts=table)
    (number,) = (number for number in range(4) if not client.answer(number)["blind"])
    assert exported(client) == [(images[2].name, "fractured", "")]
    client.give(number, "normal")
    assert exported(client) == [(images[2].name, "fractured", "normal")]


def test_stores_that_share_a_file_lose_nothing_and_keep_classes_apart(tmp_path):
    path, cases = str(tmp_path / "new/store"), [Case(f"{number}.png", b"") for number in range(24)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda case: VerdictStore(path).add(CLASSES, case, Verdict("normal")), cases))
    assert len(VerdictStore(path).by_name(CLASSES, dropped=True)) == len(cases)
    assert VerdictStore(path).get(("normal", "tumor"), cases[0]) is None


def test_a_store_that_cannot_be_used_is_refused_at_the_start_and_left_alone(viewer, tmp_path):
    (table := tmp_path / "verdicts.csv").write_text(text := "image,reader\na.png,normal\n")
    with pytest.raises(UsageError, match="Can't keep verdicts"):
        viewer("hrd", verdict_store=table)
    assert table.read_text() == text
