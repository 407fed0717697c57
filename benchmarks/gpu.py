"""python -m benchmarks.gpu runs the device tests and the GPU benchmarks, offline, within eight minutes.

Each step is a process of its own that saves its results as they come, and is stopped when its time is up.
This process imports no JAX, and so takes none of the card's memory.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.processes import ROOT

SECONDS = 465
STEPS = {"herd": "^Herd", "tests": "", "pipeline": "^Input", "training": "bfloat16", "features": "^Features"}
"""The cases of each, the most telling first."""
SHARE = 1.75
"""A step may take this many equal shares of the time that is left."""
_DEVICE = "import jax; device = jax.devices()[0]; print(device.platform, device.device_kind)"


def within(seconds: float, command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Run the command, and say how it ended."""
    process = subprocess.Popen(command, env=environment, cwd=ROOT, start_new_session=True)
    try:
        return "failed" if process.wait(seconds) else "done"
    except subprocess.TimeoutExpired:
        return "cut short"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # its own group, with any compilers that it started
            process.wait()


def _command(step: str, file: Path, *, small: bool) -> list[str]:
    if step == "tests":
        return [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/devices"]
    sizes = ["--tiny", "--rounds=1", "--without=torch.compile"] * small
    return [
        sys.executable,
        "-m",
        "benchmarks",
        "accelerator",
        "--seeded",
        f"--only={STEPS[step]}",
        f"--json={file}",
        *sizes,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument(
        "steps", nargs="*", default=list(STEPS), metavar="STEP", help=f"from {', '.join(STEPS)}"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"), help="the folder for the JSON files")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the deadline")
    parser.add_argument("--small", action="store_true", help="check the script on the CPU, at tiny sizes")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"there is no step {unknown.pop()}: choose from {', '.join(STEPS)}")
    deadline, out = time.monotonic() + arguments.seconds, arguments.out.resolve()
    # PyTorch shares the card, so JAX must not take most of its memory at the start.
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    environment |= {"JAX_PLATFORMS": "cpu"} if arguments.small else {}
    found = subprocess.check_output([sys.executable, "-c", _DEVICE], env=environment, text=True, timeout=60)
    platform, card = found.strip().split(" ", 1)
    if platform != "gpu" and not arguments.small:
        sys.exit(
            "JAX finds no GPU: install the cuda12 extra, or give --small to check this script on the CPU."
        )
    label = (
        "A check of the script on the CPU: no GPU was measured."
        if arguments.small
        else f"Measured on {card}."
    )
    summary: dict[str, Any] = {"label": label, "card": None if arguments.small else card, "steps": {}}
    out.mkdir(parents=True, exist_ok=True)
    for number, step in enumerate(arguments.steps):
        print(f"\n## {step}. {label}\n", flush=True)
        began, file = time.monotonic(), out / f"{step}.json"
        file.unlink(missing_ok=True)
        seconds = (deadline - began) * min(SHARE / (len(arguments.steps) - number), 1)
        ending = within(seconds, _command(step, file, small=arguments.small), environment)
        measured = json.loads(file.read_text("utf-8")) if file.exists() else {}
        summary["steps"][step] = {"ending": ending, "seconds": time.monotonic() - began} | measured
        (out / "summary.json").write_text(json.dumps(summary, indent=1))
    endings = {step: result["ending"] for step, result in summary["steps"].items()}
    print(f"\n{label} {'; '.join(map(': '.join, endings.items()))}. Results: {out / 'summary.json'}")
    sys.exit(set(endings.values()) != {"done"})


if __name__ == "__main__":
    main()
