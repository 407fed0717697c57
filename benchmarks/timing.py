"""Contenders timed in turn, in one process, on the same inputs and cores."""

import ctypes
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

OURS = "boneax"
_PR_SET_THP_DISABLE = 41


class Case(NamedTuple):
    unit: str
    count: int
    """How many of `unit` one call does."""
    contenders: Mapping[str, Callable[[], Any]]
    """Each runs to completion. Those of ours have names that start with "boneax"."""
    tolerance: float | None = None
    """If set, all outputs must agree to this share of the largest value."""


def measure(case: Case, rounds: int) -> dict[str, dict[str, float]]:
    """The first call, which compiles, and the best of the later ones, in seconds."""

    def timed(name: str, contender: Callable[[], Any]) -> tuple[float, Any]:
        # A stock peer has the stock allocator. The others share boneax's huge pages.
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, int("stock" in name), 0, 0, 0)
        time.sleep(0.05)  # the last contender's threads spin for a moment
        began = time.perf_counter()
        output = contender()
        return time.perf_counter() - began, output

    first = {name: timed(name, contender) for name, contender in case.contenders.items()}
    if case.tolerance is not None:
        ours = np.asarray(first[OURS][1])
        for name, (_, output) in first.items():
            if not (error := np.abs(np.asarray(output) - ours).max() / np.abs(ours).max()) <= case.tolerance:
                raise SystemExit(f"{name} differs from boneax by {error:.1e}.")
    later = [
        {name: timed(name, contender)[0] for name, contender in case.contenders.items()}
        for _ in range(rounds)
    ]
    return {name: {"first": first[name][0], "best": min(times[name] for times in later)} for name in first}
