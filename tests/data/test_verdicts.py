import numpy as np
import pytest

from boneax.data import Dataset, load, verdicts
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

DATASET = Dataset(
    ("a/1.png", "a/2.png", "b/1.png", "c/3.png"),
    columns={"study": np.array(["s1", "s1", "s2", "s3"]), "patient": np.array(["a", "a", "b", "c"])},
)


def heard(tmp_path, text, dataset=DATASET):
    (tmp_path / "verdicts.csv").write_text(text, encoding="utf-8")
    joined = verdicts.with_verdicts(dataset, DataSettings(verdicts=str(tmp_path / "verdicts.csv")))
    return verdicts.numbered(joined, ["abnormal", "normal"], positive=0).tolist(), joined.notes


def test_by_image_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffImage;Verdict\r\nA\\1.png; Normal. \r\n\r\n3.png;1\r\nb/1.png;NA\r\n"
    assert heard(tmp_path, text) == ([1, -1, -1, 0], ())


def test_files_that_differ_only_in_case_keep_their_own_verdicts(tmp_path):
    twins = Dataset(("a/Hip.png", "a/hip.png"))
    assert heard(tmp_path, "image,reader\na/Hip.png,normal\n", twins)[0] == [1, -1]
    assert heard(tmp_path, "image,reader\n./a/hip.png,1\na\\Hip.png,0\n", twins)[0] == [1, 0]
    with pytest.raises(UsageError, match=r"could mean a/Hip\.png, a/hip\.png"):
        heard(tmp_path, "image,reader\na/HIP.png,normal\n", twins)


def test_by_study_with_the_unmatched_named(tmp_path):
    numbers, (note,) = heard(tmp_path, "study,reader\nS1,abnormal\ns9,normal\n")
    assert numbers == [0, 0, -1, -1] and "s9" in note


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("image,reader\n1.png,normal\n", "Row 2 .* could mean a/1.png, b/1.png"),
        ("study,reader\ns1,normal\ns1,abnormal\n", "Row 3 .* contradicts"),
        ("study,reader\ns1,maybe\n", "a/1.png is 'maybe'"),
        ("study,reader\ns7,normal\n", "No verdict"),
        ("study,opinion\ns1,normal\n", "no column `reader`"),
        ("when,reader\ntoday,normal\n", "needs a column `image`"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, complaint):
    with pytest.raises(UsageError, match=complaint):
        heard(tmp_path, text)


@pytest.mark.parametrize("in_a_table", [False, True])
def test_verdicts_are_merged_and_ignored_as_labels_are(tmp_path, in_a_table):
    rows = ["a.png,benign,Benign.", "b.png,normal,malignant", "c.png,normal,unsure", "d.png,unsure,normal"]
    for row in rows:
        (tmp_path / row[:5]).touch()
    (tmp_path / "labels.csv").write_text("\n".join([f"image,label,{'x' if in_a_table else 'reader'}", *rows]))
    (tmp_path / "verdicts.csv").write_text("\n".join(["image,x,reader", *rows]))
    settings = DataSettings(
        verdicts=str(tmp_path / "verdicts.csv") if in_a_table else "",
        merge_labels=("benign=tumor", "malignant=tumor"),
        ignore_labels="unsure",
    )
    assert verdicts.numbered(load(tmp_path, settings), ["normal", "tumor"], 1).tolist() == [1, 1, -1]
