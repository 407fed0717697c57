"""The XLA settings and the compilation cache that the commands use."""

import os
import sys
from pathlib import Path

import platformdirs

# XLA prefers 256-bit vectors even where the CPU has 512.
_XLA_FLAGS = {"--xla_cpu_prefer_vector_width": "512"}
COMPILED_BYTES = 1_000_000_000


def cache_folder() -> Path:
    return Path(os.environ.get("BONEAX_CACHE") or platformdirs.user_cache_dir("boneax")).expanduser()


def compiled_folder() -> Path:
    return cache_folder() / "compiled-programs"


def restart_with_huge_pages() -> None:
    """Run this process's command line anew, once, with glibc's allocator asking for huge pages.

    XLA takes fresh working memory for every call on a CPU, and faulting it in by small pages can take as
    long as the arithmetic. glibc reads the setting only as a process starts.
    """
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    if sys.platform == "linux" and "hugetlb" not in tunables:
        os.environ["GLIBC_TUNABLES"] = f"{tunables}:glibc.malloc.hugetlb=1".lstrip(":")
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def configure(*, deterministic: bool = False) -> None:
    """Call this before the first computation. What you have set yourself is left as it is."""
    import jax

    given = os.environ.get("XLA_FLAGS", "")
    wanted = _XLA_FLAGS | ({"--xla_gpu_deterministic_ops": "true"} if deterministic else {})
    os.environ["XLA_FLAGS"] = " ".join(
        [given, *(f"{k}={v}" for k, v in wanted.items() if k not in given)]
    ).strip()
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(compiled_folder()))
        jax.config.update("jax_compilation_cache_max_size", COMPILED_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
