import csv
import errno
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from boneax.data import cache, images, load
from boneax.data.cache import FeatureCache
from boneax.data.files import write_atomically
from boneax.data.survey import survey
from boneax.errors import UsageError
from boneax.report.spreadsheet import csv_bytes

VECTORS = {
    f"image {row}": vector for row, vector in enumerate(np.arange(400_000, dtype="f4").reshape(400, -1))
}


@pytest.fixture(autouse=True)
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BONEAX_CACHE", str(tmp_path / "cache"))


def test_vectors_come_back_only_for_their_own_computation(monkeypatch):
    FeatureCache().put_many("resnet", VECTORS)
    found = FeatureCache().get_many("resnet", np.array(["image 3", "unknown"]))
    assert list(found) == ["image 3"]
    assert_array_equal(found["image 3"], VECTORS["image 3"], strict=True)
    assert FeatureCache().get_many("vgg", VECTORS) == {}
    monkeypatch.setattr(cache, "VERSION", cache.VERSION + 1)
    assert FeatureCache().get_many("resnet", VECTORS) == {}


def test_a_damaged_entry_is_absent():
    FeatureCache().put_many("net", VECTORS)
    with closing(sqlite3.connect(cache.Store().path)) as database, database:
        database.execute("UPDATE entries SET value = zeroblob(4000) WHERE rowid = 2")
    assert VECTORS.keys() - FeatureCache().get_many("net", VECTORS).keys() == {"image 1"}


@pytest.mark.parametrize("damage", [lambda content: b"junk" * 999, lambda content: content[:50_000]])
def test_a_damaged_store_starts_again(damage):
    FeatureCache().put_many("net", VECTORS)
    path = cache.Store().path
    path.write_bytes(damage(path.read_bytes()))
    assert FeatureCache().get_many("net", VECTORS) == {}
    FeatureCache().put_many("net", VECTORS)
    assert len(FeatureCache().get_many("net", VECTORS)) == 400


def test_the_oldest_entries_go_at_the_limit_and_all_on_clearing(monkeypatch):
    monkeypatch.setenv("BONEAX_CACHE_GB", "0.0005")
    FeatureCache().put_many("net", VECTORS)
    found = list(FeatureCache().get_many("net", VECTORS))
    assert len(found) > 80 and found == list(VECTORS)[-len(found) :]
    assert cache.Store().path.stat().st_size <= 500_000
    (cache.cache_folder() / "mine.txt").touch()
    cache.clear()
    assert FeatureCache().get_many("net", VECTORS) == {}
    assert cache.Store().path.stat().st_size < 50_000 and (cache.cache_folder() / "mine.txt").exists()


def test_runs_share_a_cache():
    def run(key):
        for name in list(VECTORS)[:10]:
            FeatureCache().put_many(key, {name: VECTORS[name]})
        return len(FeatureCache().get_many(key, VECTORS))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, "abcd")) == [10] * 4


def test_a_cache_that_cannot_be_written_names_the_remedy():
    cache.cache_folder().touch()
    with pytest.raises(UsageError, match="BONEAX_CACHE"):
        FeatureCache().put_many("net", VECTORS)


def test_equal_pixels_have_one_digest_and_are_decoded_once(tmp_path, grey, write_dicom, monkeypatch):
    paths = [tmp_path / name for name in ("grey.png", "colour.bmp", "a.dcm", "reshaped.png", "gone.png")]
    Image.fromarray(grey).save(paths[0])
    Image.fromarray(grey).convert("RGB").save(paths[1])
    write_dicom("a.dcm", grey, bits=8)
    Image.fromarray(grey.reshape(56, 40)).save(paths[3])
    findings = survey(paths)
    assert findings[0] == findings[1] == findings[2] != findings[3]
    assert [finding.problem.split(":")[0] for finding in findings] == ["", "", "", "", "missing"]

    decoded, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda content: decoded.append(content) or decode(content))
    Image.fromarray(grey).save(paths[3], compress_level=0)
    assert survey(paths) == [findings[0]] * 4 + [findings[4]]
    assert decoded == [paths[3].read_bytes()]


def test_the_demo_is_written_once_and_mended():
    demo = load("demo")
    assert demo.synthetic and len(demo) == 180 and len(set(demo.columns["patient"])) == 12
    assert all("synthetic" in text for text in (*demo.names, *demo.labels))
    content, written = demo.paths[5].read_bytes(), demo.paths[5].stat().st_mtime_ns
    assert load("demo").paths[5].stat().st_mtime_ns == written
    demo.paths[5].write_bytes(b"damaged")
    assert load("demo").paths[5].read_bytes() == content


def test_the_demo_can_be_learnt_but_not_perfectly():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import GroupKFold, cross_val_score

    demo = load("demo")
    tiles = np.stack([images.read(path) for path in demo.paths])
    colours = np.hstack([tiles.mean(axis=(1, 2)), tiles.std(axis=(1, 2))])
    scores = cross_val_score(
        LinearDiscriminantAnalysis(), colours, demo.labels, groups=demo.columns["patient"], cv=GroupKFold(4)
    )
    assert 0.6 < scores.mean() < 0.97


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "out/result", b"earlier")
    (tmp_path / "ordinary").touch()
    assert (tmp_path / "out/result").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        write_atomically(tmp_path / "out/result", b"later")
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [b"earlier"]


def test_csv_text_stays_text_and_numbers_stay_numbers(tmp_path):
    rows = [["=1+1", -0.5], ["@SUM(A1)", np.float32(0.25)], ["-1", -3], ["-1+A2", None], ['骨, "b"', "\t=2"]]
    (tmp_path / "out.csv").write_bytes(csv_bytes(["+image", "p"], rows))
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'+image", "p"],
            ["'=1+1", "-0.5"],
            ["'@SUM(A1)", "0.25"],
            ["-1", "-3"],
            ["'-1+A2", ""],
            ['骨, "b"', "'\t=2"],
        ]
