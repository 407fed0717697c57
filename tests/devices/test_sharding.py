"""The same job on one CPU device, on three, and in two processes of two, whatever this process runs on."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

RESULTS = ("fitness", "outputs", "features", "alone", "state", "history", "weights", "tuned_features")


def as_under_slurm(processes):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    job = {"SLURM_JOB_ID": 1, "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_NTASKS": processes}
    job |= {"JAX_COORDINATOR_PORT": port, "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
    return [job | {"SLURM_PROCID": index, "SLURM_LOCALID": index} for index in range(processes)]


def launch(arguments, environments, devices_each):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().endswith("_PROXY") and not name.startswith(("SLURM_", "OMPI_", "JAX_", "XLA_"))
    }
    common = inherited | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": devices_each}
    common["JAX_DISABLE_MOST_OPTIMIZATIONS"] = 1  # compiling is nearly all of the time
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=Path(__file__).parents[2],
            env={name: str(value) for name, value in (common | own).items()},
        )
        for own in environments
    ]
    try:
        assert not any(process.wait(timeout=300) for process in processes)
    finally:
        for process in processes:
            process.kill()


def run(folder, environments, devices_each):
    launch(["tests.devices.job", folder], environments, devices_each)
    return [dict(np.load(folder / f"{index}.npz")) for index in range(len(environments))]


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return run(tmp_path_factory.mktemp("single"), [{}], 1)[0]


@pytest.mark.parametrize(("processes", "devices_each"), [(1, 3), (2, 2)])
def test_a_job_gives_the_single_devices_results(single, tmp_path, processes, devices_each):
    count = processes * devices_each
    every = run(tmp_path, as_under_slurm(processes) if processes > 1 else [{}], devices_each)
    assert single["fitness"][-1] < single["fitness"][0]
    for index, found in enumerate(every):
        for name in RESULTS:
            np.testing.assert_allclose(found[name], single[name], rtol=1e-4, atol=1e-5, err_msg=name)
            np.testing.assert_array_equal(found[name], every[0][name])
        assert found["share"].tolist() == [12 // count] * 12
        assert found["scorers"] == count
        assert found["batch_size"] == count * single["batch_size"]
        assert found["wrote"] == (index == 0)
        assert found["agreed"].tolist() == [0, 0.5]
        assert found["refusal"] == "Process 0 refuses."


def test_a_command_in_two_processes_with_caches_of_their_own_writes_one_run(tmp_path):
    flags = ["train.dtbv", "--data=demo-radiographs", "--backbone=mixnet_tiny", "--weights=none", "--folds=2"]
    flags += ["--image_size=32", "--depths=0", "--reduce=none", "--noablations", "--noreport_images"]
    caches = [{"BONEAX_CACHE": tmp_path / name} for name in ("first", "second")]
    launch([*flags, f"--out={tmp_path / 'one'}"], caches[1:], 1)
    job = [own | cache for own, cache in zip(as_under_slurm(2), caches, strict=True)]
    launch([*flags, "--distributed", f"--out={tmp_path / 'two'}"], job, 1)
    one, two = (
        np.loadtxt(tmp_path / name / "predictions.csv", delimiter=",", skiprows=1, usecols=3)
        for name in ("one", "two")
    )
    np.testing.assert_allclose(two, one, atol=1e-3)


def test_joining_no_job_is_refused():
    script = "from boneax import devices; devices.join(cluster_detection_method='deactivate')"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert "UsageError: There is no job to join" in done.stderr.splitlines()[-1]
