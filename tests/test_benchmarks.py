import csv
import importlib
import json
import sys

import numpy as np
import pytest

from benchmarks import __main__ as command
from benchmarks import gpu, herd, jobs, measures, networks, processes, results, samples
from benchmarks.processes import Finished
from benchmarks.timing import Case, Contender, Options, measure
from boneax import backbones

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks are for Linux")


def scripted(*seconds, answer=1.0, **settings):
    """A contender whose calls say how long they took."""
    calls = iter(seconds)
    return lambda: Contender(lambda: Finished(next(calls), 5_000_000), lambda _: answer, **settings)


def absent():
    return importlib.import_module("no_such_peer")


def test_times_ratios_and_shares_follow_from_the_calls(tmp_path):
    contenders = {
        "boneax": scripted(9, 3, 2),
        "slow": scripted(30, once=True, count=5),
        "absent": absent,
        "unwanted": scripted(),
    }
    options = Options(tmp_path, rounds=2, without="unwanted")
    result = measure(Case("image", 4, contenders, 1e-6, operations=10), options, product_rate=100)
    ours, slow = result.contenders.values()
    assert (ours.seconds_each, ours.compile_seconds, ours.share_of_product_rate) == (0.5, 7, 0.2)
    assert (slow.seconds_each, slow.compile_seconds, slow.times_as_long_as) == (6, None, {"boneax": 12})
    assert result.left_out == {"absent": "no_such_peer is not installed", "unwanted": "by --without"}
    table = results.rows("work", result)
    assert "| work | boneax | 7.0 | 500 ms / image |  | 5 | 20% |" in table
    assert "12.00×" in table and "no_such_peer is not installed" in table


@pytest.mark.parametrize("answer", [1.1, np.nan, [1.0, 1.0]])
def test_a_disagreement_is_not_timed(tmp_path, answer):
    closed = []
    contenders = {
        "boneax": scripted(1),
        "peer": scripted(1, answer=answer, close=lambda: closed.append(True)),
    }
    result = measure(Case("image", 1, contenders, 0.01), Options(tmp_path), 1)
    assert result.failed.startswith("peer differs") and closed
    assert [timing.seconds_each for timing in result.contenders.values()] == [None, None]


def test_results_are_kept_past_a_failing_case(tmp_path, monkeypatch, capsys):
    def point(size):
        return lambda: Case("call", 1, {"boneax": scripted(2, size)}, curve=("A curve", "size", size))

    cases = {"one": point(1), "broken": lambda: 1 / 0, "two": point(2), "other": point(3)}
    monkeypatch.setattr(herd, "cases", lambda _: cases)
    file = tmp_path / "results.json"
    assert (
        command.run(
            command.parse(["herd", "--tiny", "--rounds=1", "--skip=other", f"--json={file}"]), tmp_path
        )
        == 1
    )
    saved = json.loads(file.read_text("utf-8"))
    assert list(saved["cases"]) == ["one", "broken", "two"]
    assert saved["cases"]["two"]["contenders"]["boneax"]["seconds_each"] == 2
    assert "jax" in saved["machine"]["versions"] and saved["machine"]["cores"] >= 1
    assert "FAILED: ZeroDivisionError" in capsys.readouterr().out
    assert file.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_every_suite_lists_its_cases_with_no_peer(tmp_path, monkeypatch, capsys):
    for peer in ("timm", "mealpy", "xanfis", "onnxruntime", "evosax"):
        monkeypatch.setitem(sys.modules, peer, None)
    assert command.run(command.parse([*command.SUITES, command.FOR_A_GPU, "--list"]), tmp_path) == 0
    names = capsys.readouterr().out
    assert all(f"{name} features at" in names for name in backbones.NAMES if name != "mixnet_tiny")


@pytest.mark.parametrize("case", [measures.gabor_bank, measures.gabor_stage])
def test_the_opencv_peer_does_the_same_work(tmp_path, case):
    result = measure(case(40, 2), Options(tmp_path, rounds=0), 1)
    assert not result.failed and result.contenders["OpenCV"].difference is not None


def test_operations_are_the_published_count():
    # torchvision gives ResNet50 4.089 billion multiply-adds, with its classifier.
    counted = networks.operations(backbones.load("resnet50", "none"), 224)
    assert counted / 2 + 2048 * 1000 == pytest.approx(4.089e9, rel=2e-4)


def test_a_process_has_its_own_peak_memory_and_its_failure_is_told():
    held = np.ones(300_000_000, np.uint8)
    assert 1e6 < processes.run("platform", []).peak_bytes < held.nbytes / 3
    with pytest.raises(RuntimeError, match="No module named"):
        processes.run("no_such_module", [])


def test_a_step_past_its_deadline_is_stopped():
    def ending(code, seconds):
        return gpu.within(seconds, [sys.executable, "-S", "-c", code], {})

    assert ending("import time; time.sleep(600)", 0.2) == "cut short"
    assert (ending("", 60), ending("1 / 0", 60)) == ("done", "failed")


def test_a_script_gets_folds_that_keep_patients_apart(tmp_path):
    table = samples.table(samples.LEGS._replace(shape=(32, 32)), 40, tmp_path, generated=True)
    plan = jobs.plan("fracture", jobs.arguments("fracture", table, Options(tmp_path)))
    patients = np.array([row["patient"] for row in csv.DictReader(table.read_text().splitlines())])
    (folds,) = plan["job"]["splits"]
    assert len(folds) == 10 and sorted(row for fold in folds for row in fold["test"]) == list(range(40))
    assert not any(set(patients[fold["train"]]) & set(patients[fold["test"]]) for fold in folds)
