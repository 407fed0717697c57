"""What the benchmarks run on. Linux only."""

import ctypes
import gc
import os
import platform
import re
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

import boneax

PACKAGES = (
    *("jax", "jaxlib", "flax", "numpy", "scikit-learn", "opencv-python-headless"),
    *("torch", "timm", "transformers", "onnxruntime", "mealpy", "xanfis", "evosax"),
)
_LIBC = ctypes.CDLL(None)
_PR_SET_THP_DISABLE = 41


def _entry(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.*)$", Path("/proc", file).read_text(), re.MULTILINE)
    return found[1] if found else ""


def on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def has_bfloat16() -> bool:
    flags = f"{_entry('cpuinfo', 'flags')} {_entry('cpuinfo', 'Features')}".split()
    return on_gpu() or not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(flags)


def product_rate(side: int) -> float:
    """Operations a second in a float32 matrix product, without a GPU's TF32."""
    matrix = jnp.ones((side, side))
    multiply = jax.jit(lambda a, b: jnp.matmul(a, b, precision="highest"))
    seconds = timeit.repeat(lambda: multiply(matrix, matrix).block_until_ready(), number=1, repeat=8)
    return 2 * side**3 / min(seconds)


def facts(*, tiny: bool) -> dict[str, Any]:
    versions = {"boneax": boneax.__version__, "python": platform.python_version()}
    for name in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return {
        "cpu": _entry("cpuinfo", "model name") or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "device": jax.devices()[0].device_kind,
        "bfloat16": has_bfloat16(),
        "product_rate": product_rate(256 if tiny else 8192 if on_gpu() else 2048),
        "tiny": tiny,
        "versions": versions,
        "missing": [name for name in PACKAGES if name not in versions],
    }


def watch_memory() -> Callable[[], int | None]:
    """A function that tells how far this process's resident memory has risen since now, at its peak."""
    gc.collect()
    _LIBC.malloc_trim(0)  # or memory that was freed but kept would be used again unseen
    try:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except OSError:  # some containers have no such file
        return lambda: None
    before = int(_entry("self/status", "VmRSS").split()[0])
    return lambda: 1024 * max(int(_entry("self/status", "VmHWM").split()[0]) - before, 0)


@contextmanager
def huge_pages(allowed: bool) -> Iterator[None]:
    _LIBC.prctl(_PR_SET_THP_DISABLE, int(not allowed), 0, 0, 0)
    try:
        yield
    finally:
        _LIBC.prctl(_PR_SET_THP_DISABLE, 0, 0, 0, 0)
