"""Commands as a user starts them: a fresh process, timed from start to exit."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
# Linux starts a child's peak memory at its parent's, so a small go-between starts the command.
_GO_BETWEEN = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - began, 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
_SET_BY_THE_HARNESS = ("GLIBC_TUNABLES", "XLA_FLAGS", "JAX_COMPILATION_CACHE_DIR")


class Finished(NamedTuple):
    seconds: float
    peak_bytes: int | None
    output: Any = None


def environment(given: Mapping[str, object]) -> dict[str, str]:
    plain = {name: value for name, value in os.environ.items() if name not in _SET_BY_THE_HARNESS}
    return plain | {name: str(value) for name, value in given.items()}


def run(module: str, arguments: Sequence[object], **variables: object) -> Finished:
    """`python -m module arguments`, with these environment variables."""
    command = [sys.executable, "-S", "-c", _GO_BETWEEN, sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(command, env=environment(variables), cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{module} failed: {done.stderr[-1500:]}")
    seconds, peak = done.stdout.split()
    return Finished(float(seconds), int(peak))


def served(server: int, ask: Callable[[], Any]) -> Finished:
    """A question to the process with this id, whose peak memory counts in place of ours."""
    began = time.perf_counter()
    output, seconds = ask(), time.perf_counter() - began
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server}/status").read_text())
    return Finished(seconds, 1024 * int(peak[1]) if peak else None, output)
