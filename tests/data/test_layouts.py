import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from boneax.data import load
from boneax.errors import UsageError
from boneax.settings.data import DataSettings


def rows(dataset, *columns):
    cells = [dataset.columns[name].tolist() for name in columns]
    return list(zip(dataset.names, dataset.labels.tolist(), *cells, strict=True))


def test_class_folders_pass_over_litter_but_not_foreign_files(write_images):
    root = write_images("a/1.png", "b/p1/2.JPG", "b/._2.png", "__MACOSX/a/1.png", ".trash/3.png")
    for name in ("a/Thumbs.db", "a/DICOMDIR", "a/notes.doc", "README.txt"):
        (root / name).write_text("text")
    (root / "a/loop").symlink_to(root)
    dataset = load(root)
    assert rows(dataset, "folder") == [
        ("a/1.png", "a", ""),
        ("a/notes.doc", "a", ""),
        ("b/p1/2.JPG", "b", "p1"),
    ]
    assert "README.txt" in dataset.notes[0]


def test_split_folders(write_images):
    dataset = load(
        write_images("Train/Tumor/1.png", "Train/Tumor/2.png", "test/tumor/3.png", "valid/ok/4.png")
    )
    assert [row[1:] for row in rows(dataset, "split")] == [
        *[("Tumor", "train")] * 2,
        ("Tumor", "test"),
        ("ok", "val"),
    ]


def test_a_table_of_labels_wins_over_folders(write_images):
    root = write_images("a/1.png", "b/2.png")
    (root / "labels.csv").write_text("image,label,View\na/1.png,b,lateral\n")
    assert rows(load(root), "view") == [("a/1.png", "b", "lateral")]


def test_unlabelled_images_are_for_prediction_only(write_images):
    root = write_images("1.png", "2.png")
    for source, names in ((root, ("1.png", "2.png")), (root / "2.png", ("2.png",))):
        dataset = load(source, need_labels=False)
        assert dataset.names == names and dataset.labels is None
        with pytest.raises(UsageError, match=r"has no label|is one file"):
            load(source)


def test_missing_and_empty_folders(tmp_path):
    (tmp_path / ".DS_Store").touch()
    for source, message in (
        (tmp_path / "gone", "no folder or file"),
        (tmp_path, "is empty"),
        ("", "No data"),
    ):
        with pytest.raises(UsageError, match=message):
            load(source)


def test_osteosarcoma(write_images):
    first, second = "Training-Set-1/set1/", "Training_Set_2/set12/"
    tiles = [f"{first}Case-48-P5-C13-12-56.jpg", f"{second}Case 3 A10-1-2.jpg", f"{second}P9-B6-3-4.jpg"]
    root = write_images(*tiles[:2])
    (root / first / "PathologistValidation.csv").write_text(
        "Case 48 - P5 C13-12-56.jpg,viable: non-viable\n" * 2
    )
    (root / second / "PathologistValidation.csv").write_text(
        "Case 3 A10-1-2.jpg,Viable\nP9-B6-3-4.jpg,Non-Tumor\nzannotated,Non-Tumor\n"
    )
    assert rows(load(root), "patient", "slide") == [
        (tiles[0], "Viable", "Case-48", "Case-48-P5-C13"),
        (tiles[1], "Viable", "Case-3", "Case-3-A10"),
        (tiles[2], "Non-Tumor", "P9", "P9-B6"),
    ]
    assert load(root, DataSettings(merge_labels=("viable: non-viable=Mixed",))).labels[0] == "Mixed"
    assert load(root, DataSettings(merge_labels=("viable=Tumor",))).labels[0] == "Tumor"


@pytest.mark.parametrize("inside", ["", "MURA-v1.1"])
def test_mura(write_images, inside):
    hand = "MURA-v1.1/train/XR_HAND/patient00001/study1_positive/"
    wrist = "MURA-v1.1/valid/XR_WRIST/patient00001/study1_negative/"
    root = write_images(f"{hand}image1.png", f"{hand}._image1.png", f"{wrist}image1.png")
    (root / "MURA-v1.1/train_image_paths.csv").write_text(f"{hand}image1.png\n{hand}image2.png\n")
    (root / "MURA-v1.1/train_labeled_studies.csv").write_text(f"{hand},1\n")
    dataset = load(root / inside)
    assert dataset.paths == (
        root / hand / "image1.png",
        root / hand / "image2.png",
        root / wrist / "image1.png",
    )
    assert [row[1:] for row in rows(dataset, "patient", "study", "part", "split")] == [
        *[("positive", "patient00001", "patient00001_hand_study1", "hand", "train")] * 2,
        ("negative", "patient00001", "patient00001_wrist_study1", "wrist", "val"),
    ]
    assert load(root / "MURA-v1.1/valid").labels.tolist() == ["negative"]


def test_fracatlas_takes_an_image_in_both_folders_once(write_images):
    names = ["images/Fractured/1.jpg", "images/Non_fractured/2.jpg", "images/Non_fractured/1.jpg"]
    root = write_images(*(f"FracAtlas/{name}" for name in names))
    (root / "FracAtlas/dataset.csv").write_text(
        "image_id,hand,leg,hardware,fractured\n1.jpg,0,1,1,1\n2.jpg,1,1,0,0\n"
    )
    for source in (root, root / "FracAtlas", root / "FracAtlas/dataset.csv"):
        assert rows(load(source), "part", "hardware") == [
            (names[0], "Fractured", "leg", "1"),
            (names[1], "Non_fractured", "mixed", "0"),
        ]


def test_btxrd(write_images):
    root, workbook = write_images("images/1.jpeg", "images/2.jpg", "images/3.jpeg"), openpyxl.Workbook()
    for row in (
        ["image_id", "center", "age", "gender", "tumor", "benign", "malignant", "upper limb", "pelvis"],
        ["1.jpeg", 1, 48, "F", 1, 0, 1, 0, 1],
        ["2.jpeg", 1, 48, "F", 1, 0, 1, 1, 0],
        ["3.jpeg", 1, 48, "F", 0, 0, 0, 0, 1],
    ):
        workbook.active.append(row)
    workbook.save(root / "dataset.xlsx")
    assert rows(load(root), "patient", "study", "diagnosis") == [
        ("images/1.jpeg", "tumor", "p0001", "p0001_pelvis", "malignant"),
        ("images/2.jpg", "tumor", "p0001", "p0001_upper_limb", "malignant"),
        ("images/3.jpeg", "normal", "p0002", "p0002_pelvis", "normal"),
    ]
    assert load(root, DataSettings(label_column="diagnosis")).labels[0] == "malignant"


@pytest.fixture
def dicom_folder(tmp_path, write_dicom, grey):
    for name, patient, accession in (("a/IM1", "007", "A1"), ("a/IM2", "007", "A2"), ("b/IM1", "012", "A3")):
        study = f"1.2.{accession[1]}"
        write_dicom(
            f"scans/{name}",
            grey,
            bits=8,
            PatientID=patient,
            AccessionNumber=accession,
            StudyInstanceUID=study,
        )
    return tmp_path / "scans"


def join(folder, text):
    (folder.parent / "sheet.csv").write_text(text)
    return load(folder, DataSettings(label_table=str(folder.parent / "sheet.csv")))


def test_dicom_gives_its_ids_and_no_name_or_birth_date(dicom_folder):
    dataset = load(dicom_folder)
    assert [row[2:] for row in rows(dataset, "patient", "study")] == [
        ("007", "1.2.1"),
        ("007", "1.2.2"),
        ("012", "1.2.3"),
    ]
    assert "Hidden" not in repr(dataset) and "1901" not in repr(dataset.columns)


def test_dicom_joins_by_patient_though_zeros_were_lost(dicom_folder):
    dataset = join(dicom_folder, "Patient ID,age,label\n99,50,normal\n7,61,tumor\n")
    assert rows(dataset, "age") == [("a/IM1", "tumor", "61"), ("a/IM2", "tumor", "61")]
    assert dataset.notes[1].endswith("(1): b/IM1.") and dataset.notes[2].endswith("match no file (1): 2.")


def test_dicom_joins_by_accession(dicom_folder):
    (dicom_folder / "labels.csv").write_text("Accession Number,label\nA3,x\na2,y\nA1,z\n")
    assert rows(load(dicom_folder), "patient") == [
        ("a/IM1", "z", "007"),
        ("a/IM2", "y", "007"),
        ("b/IM1", "x", "012"),
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [("007,a\n007,b\n", "Row 3 .* than row 2"), ("7,a\n07,b\n", "leading zeros"), ("5,a\n", "No PatientID")],
)
def test_a_doubtful_join_is_refused(dicom_folder, body, message):
    with pytest.raises(UsageError, match=message):
        join(dicom_folder, "patient,label\n" + body)


def test_reading_pictures_imports_no_heavy_library(write_images):
    script = (
        "import sys; from boneax.data import load, survey; survey.survey(load(sys.argv[1]).paths);"
        "print(*sys.modules.keys() & {'jax', 'pandas', 'pydicom', 'cv2', 'openpyxl'})"
    )
    command = [sys.executable, "-c", script, write_images("a/1.png")]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2]).strip() == b""
