import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from boneax.data import load, tables
from boneax.errors import UsageError
from boneax.settings.data import DataSettings

IMAGES = ("tiles/a.png", "tiles/b.png", "tiles/é.png")
LABELS = "image,label,patient\ntiles/a.png,Viable,007\ntiles/b.png,Normal,007\ntiles/é.png,Viable,7\n"
FEATURES = "id,area,Mean Density,label\ns1,1234.5,0.25,a\ns2,NA,-1.5,b\ns3,80,,a\n"
VALUES = np.array([[1234.5, 0.25], [np.nan, -1.5], [80, np.nan]], np.float32)


@pytest.fixture
def load_text(write_images):
    root = write_images(*IMAGES)

    def run(text, need_labels=True, encoding="utf-8", **settings):
        (root / "table.csv").write_bytes(text.encode(encoding))
        return load(root / "table.csv", DataSettings(**settings), need_labels=need_labels)

    return run


def assert_is_the_clean_result(dataset, root):
    assert dataset.paths == tuple(root / name for name in IMAGES)
    assert dataset.labels.tolist() == ["Viable", "Normal", "Viable"]
    assert dataset.columns["patient"].tolist() == ["007", "007", "7"]


@pytest.mark.parametrize(
    "text",
    [
        LABELS,
        "\ufeff" + LABELS.replace("\n", "\r\n"),
        LABELS.replace(",", "\t"),
        "sep=;\n" + LABELS.replace(",", ";"),
        "Tiles, second reading\n\n" + LABELS.replace(",", ";"),
        "Labels,,\nExported,today,\n,,\n" + LABELS,
        LABELS.replace("\n", ",,\n\n,,,,\n"),
        LABELS.replace(",", " ,\u00a0"),
        LABELS.replace("image,label,patient", "File Name,CLASS,Patient ID"),
        LABELS.replace("Viable,7", "VIABLE,7"),
        LABELS.replace("Viable,7", "Ｖｉａｂｌｅ.,7"),
        LABELS.replace("/", "\\"),
        LABELS.replace("tiles/", "C:\\Users\\me\\Tiles\\"),
        LABELS.replace("tiles/", "").replace(".png", ""),
        LABELS.replace("é.png", "e\u0301.PNG"),
        LABELS + LABELS,
    ],
)
def test_labels_as_spreadsheets_save_them(load_text, tmp_path, text):
    assert_is_the_clean_result(load_text(text), tmp_path)


def test_a_workbook_with_a_cover_a_title_and_padded_ids(write_images):
    root, workbook = write_images(*IMAGES), openpyxl.Workbook()
    workbook.active.append(["About this file"])
    sheet = workbook.create_sheet("Cases")
    for row in (["Tiles"], [], ["Image", "Label", "Patient"]):
        sheet.append(row)
    for row in zip(IMAGES, ["Viable", "Normal ", "Viable"], [7, "007", 7.0], strict=True):
        sheet.append(row)
    sheet["C4"].number_format = "000"
    workbook.save(root / "labels.xlsx")
    assert_is_the_clean_result(load(root), root)


def test_columns_and_encodings_are_chosen_by_flag(load_text, tmp_path):
    text = LABELS.replace("image,label,patient", "Bild,Befund,Person")
    columns = {"image_column": "bild", "label_column": "befund", "patient_column": "person"}
    assert_is_the_clean_result(
        load_text(text, encoding="cp1252", table_encoding="cp1252", **columns), tmp_path
    )
    with pytest.raises(UsageError, match="--table_encoding"):
        load_text(text, encoding="cp1252", **columns)


def test_labels_are_merged_and_left_out(load_text):
    assert load_text(LABELS, merge_labels=("normal=Viable",)).labels.tolist() == ["Viable"] * 3
    kept = load_text(LABELS, ignore_labels=("viable",))
    assert kept.names == ("tiles/b.png",) and kept.columns["patient"].tolist() == ["007"]
    with pytest.raises(UsageError, match="OLD=NEW"):
        DataSettings(merge_labels=("normal",))


def test_a_missing_image_stays_and_is_not_taken_from_another_folder(load_text, tmp_path):
    assert load_text(LABELS + "other/a.png,Normal,8\n").paths[3] == tmp_path / "other/a.png"


def test_a_name_that_fits_two_files_is_refused(load_text, write_images):
    write_images("old/a.png")
    with pytest.raises(UsageError, match=r"Row 2 .* old/a.png, tiles/a.png"):
        load_text(LABELS.replace("tiles/", ""))


def test_prediction_needs_no_labels(load_text):
    assert load_text("image\ntiles/a.png\n", need_labels=False).labels is None
    assert load_text(LABELS.replace("Normal", ""), need_labels=False).labels.tolist() == [
        "Viable",
        "",
        "Viable",
    ]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "no rows"),
        ("image,label\n", {}, "no rows"),
        (LABELS.replace("label", "finding"), {}, "--label_column from image, finding, patient"),
        (LABELS.replace("label,patient", "class,target"), {}, "class, target: choose one"),
        (LABELS.replace("image", "scan"), {}, "--image_column=scan"),
        (LABELS.replace("Normal", "N/A"), {}, "Row 3 of table.csv has no label"),
        (LABELS.replace("tiles/b.png", ""), {}, "Row 3 of table.csv names no image"),
        (LABELS.replace("Normal", "Normal, mostly"), {}, "Row 3 .* more cells"),
        (LABELS.replace("Normal", '"Normal'), {}, "Row 3 .* quote"),
        (LABELS.replace("patient", "Label"), {}, "more than one column named 'label'"),
        (LABELS + "tiles/a.png,Normal,007\n", {}, "Row 5 .* 'Normal', but an earlier row says 'Viable'"),
        (LABELS.replace("tiles", "elsewhere"), {}, "None of the images"),
        (LABELS, {"merge_labels": ("viabel=x",)}, "choose from Normal, Viable"),
        (LABELS, {"patient_column": "who"}, "no column 'who'"),
        (FEATURES.replace("80", "8O"), {}, "Row 4 .* '8O' in column 'area'"),
        (FEATURES.replace("80", "1e99"), {}, "Row 4 .* not a finite number"),
        (FEATURES.replace("80", '"8,5"'), {}, "Row 4 .* decimal point"),
        (FEATURES, {"ignore_columns": ("aera",)}, "no column 'aera'"),
        ("size;label\n1.234;a\n12;b\n", {}, "Row 2 .* '1.234' .* --decimal"),
        ("colour,label\nred,a\nblue,b\n", {}, "neither paths of images nor numeric features"),
    ],
)
def test_a_bad_table_gets_one_line_with_its_cause(load_text, text, settings, message):
    with pytest.raises(UsageError, match=message) as caught:
        load_text(text, **settings)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("limit", ["MAX_CELLS", "MAX_TABLE_BYTES"])
def test_limits(load_text, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 10)
    with pytest.raises(UsageError, match="over 10"):
        load_text(FEATURES)


@pytest.mark.parametrize(
    "text",
    [
        FEATURES,
        FEATURES.replace(",", ";").replace(".", ","),
        FEATURES.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        FEATURES.replace("1234.5", '"1,234.5"')
        .replace("-", "−")
        .replace("NA", "#N/A")
        .replace("0.25", "25%"),
    ],
)
def test_features_as_spreadsheets_save_them(load_text, text):
    dataset = load_text(text)
    assert dataset.names == ("s1", "s2", "s3") and dataset.feature_names == ("area", "Mean Density")
    assert_array_equal(dataset.features, VALUES, strict=True)


@pytest.mark.parametrize(("decimal", "value"), [("point", 1.125), ("comma", 1125)])
def test_the_decimal_flag_settles_a_doubt(load_text, decimal, value):
    assert load_text("size;label\n1.125;a\n", decimal=decimal).features.tolist() == [[value]]


def test_ids_and_row_counters_are_not_features(load_text):
    random, rows = np.random.default_rng(0), np.arange(60)
    leaks = {
        "": rows,
        "shuffled": random.permutation(rows) + 1,
        "in batch": rows % 20 + 1,
        "kept rows": 3 * rows,
    }
    leaks |= {name: random.integers(0, 9, 60) for name in ("X.y", "scanner_id", "Case No", "Fold", "reader")}
    true = {"patient age": random.integers(20, 50, 60), "mitotic index": random.integers(0, 9, 60)}
    true |= {"x1": random.integers(0, 2, 60), "osteoid": random.random(60), "x.1": random.random(60)}
    columns = leaks | true | {"patient": rows // 3, "label": rows % 2}
    text = "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])
    dataset = load_text(text)
    assert dataset.feature_names == tuple(true)
    assert all(name in dataset.notes[0] for name in leaks)
    chosen = load_text(text, keep_columns=("fold",), ignore_columns=("X1", "x.1"))
    assert chosen.feature_names == ("Fold", "patient age", "mitotic index", "osteoid")


def test_measurements_that_name_absent_images_are_features(load_text):
    dataset = load_text(FEATURES.replace("id,", "image,").replace("s1", "s1.png"))
    assert dataset.paths is None and dataset.names == ("s1.png", "s2", "s3")


def test_features_are_matched_by_name(load_text):
    text = "extra,count,MEAN DENSITY,area,sex\n" + "".join(f"9,{row},NA,0.5,f\n" for row in range(5))
    new = load_text(text, need_labels=False)
    assert new.names == ("1", "2", "3", "4", "5")
    chosen = new.select_features(["area", "Mean Density", "count"])
    assert_array_equal(chosen.take([4, 0]).features, [[0.5, np.nan, 4], [0.5, np.nan, 0]])
    with pytest.raises(UsageError, match="add width, height"):
        new.select_features(["area", "width", "height"])
    with pytest.raises(UsageError, match="numbers in column 'sex'"):
        new.select_features(["sex"])


@given(
    st.lists(st.tuples(*[st.floats(width=32, allow_infinity=False)] * 2), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_any_numbers_survive_any_dialect(tmp_path_factory, rows, delimiter, mark):
    rows, path = [*rows, (0.5, 0.25)], tmp_path_factory.mktemp("table") / "table.csv"
    with path.open("w", newline="") as file:
        body = [[*(str(value).replace(".", mark) for value in row), "a; b, c"] for row in rows]
        csv.writer(file, delimiter=delimiter).writerows([["u", "v", "label"], *body])
    dataset = load(path, DataSettings(keep_columns=("u", "v")))
    assert_array_equal(dataset.features, np.array(rows, np.float32))
    assert set(dataset.labels) == {"a; b, c"}
