"""Contenders checked against each other, then timed in turn, on the same inputs and cores."""

import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks import machine
from benchmarks.processes import Finished

OURS = "boneax"


@dataclass(frozen=True)
class Options:
    work: Path
    """For generated data, weights, runs and caches."""
    rounds: int = 3
    seconds: float = 10.0
    """A case starts no further round after its rounds have taken this long."""
    without: str = ""
    """A regular expression: the contenders to leave out."""
    images: int | None = None
    epochs: int | None = None
    side: int | None = None
    tiny: bool = False
    seeded: bool = False
    insist: bool = False
    """Run a case that this machine would skip."""


class Skipped(Exception):
    """Why a case does not run here."""


@dataclass(frozen=True)
class Contender:
    call: Callable[[], Any]
    """Runs to completion. One that starts a process returns its `Finished`."""
    answer: Callable[[Any], Any] = lambda output: output
    """The first call's output → what the contenders must agree on."""
    count: int | None = None
    """In place of the case's."""
    once: bool = False
    """The first call is the measurement."""
    warm_up: Callable[[], Any] = lambda: None
    """Untimed, before each steady call."""
    close: Callable[[], None] = lambda: None


def relative_difference(ours: Any, theirs: Any) -> float:
    """The largest error over the largest value."""
    ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    return float(np.abs(theirs - ours).max() / np.abs(ours).max()) if ours.shape == theirs.shape else math.inf


@dataclass(frozen=True)
class Case:
    unit: str
    count: int
    """How many of `unit` one call does."""
    contenders: Mapping[str, Callable[[], Contender]]
    """Each is set up untimed, and imports its peer only then. Our own have names that start with "boneax"."""
    tolerance: float | None = None
    """The largest `difference` from the first contender's answer. None where answers can't be compared."""
    difference: Callable[[Any, Any], float] = relative_difference
    describe: Callable[[Any], str] | None = None
    """An answer in words, for the table."""
    operations: float | None = None
    """Floating-point operations in a unit."""
    curve: tuple[str, str, int] | None = None
    """The curve's title, its axis, and this case's place on it."""
    difference_in_words: str = "differs by {:.1e}"


Cases = dict[str, Callable[[], Case]]


@dataclass
class Timing:
    first_seconds: float
    peak_bytes: int | None
    """Of a process, all of it. Of a call, the rise during the first one, compiling included."""
    seconds_each: float | None = None
    compile_seconds: float | None = None
    """The first call less a steady one: tracing and compiling, or a peer's warming up."""
    share_of_product_rate: float | None = None
    difference: float | None = None
    answer: str = ""
    times_as_long_as: dict[str, float] = field(default_factory=dict)
    """For a peer, against each contender of ours."""


@dataclass
class Result:
    unit: str = ""
    curve: tuple[str, str, int] | None = None
    contenders: dict[str, Timing] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    skipped: str = ""
    failed: str = ""


def _timed(name: str, contender: Contender, *, warm: bool = False) -> tuple[float, Any]:
    # A stock peer has the stock allocator. The others share boneax's huge pages.
    with machine.huge_pages("stock" not in name):
        time.sleep(0.05)  # the last contender's threads spin for a moment
        if warm:
            contender.warm_up()
        began = time.perf_counter()
        output = contender.call()
        return output.seconds if isinstance(output, Finished) else time.perf_counter() - began, output


def _first_calls(case: Case, options: Options, result: Result, cleanup: ExitStack) -> dict[str, Contender]:
    """The contenders that are at hand, each called once and checked against the first of them."""
    present, answers = {}, []
    for name, set_up in case.contenders.items():
        if options.without and re.search(options.without, name):
            result.left_out[name] = "by --without"
            continue
        try:
            present[name] = contender = set_up()
        except ModuleNotFoundError as error:
            result.left_out[name] = f"{error.name} is not installed"
            continue
        cleanup.callback(contender.close)
        rise = machine.watch_memory()
        seconds, output = _timed(name, contender)
        peak = output.peak_bytes if isinstance(output, Finished) else rise()
        result.contenders[name] = timing = Timing(seconds, peak)
        answers.append(contender.answer(output))
        timing.answer = case.describe(answers[-1]) if case.describe else ""
        if case.tolerance is not None and len(answers) > 1:
            timing.difference = case.difference(answers[0], answers[-1])
            gap = case.difference_in_words.format(timing.difference)
            timing.answer = f"{timing.answer}; {gap}".removeprefix("; ")
            if not timing.difference <= case.tolerance:
                result.failed += f"{name} {gap}, past {case.tolerance:g}. "
    return present


def _later_calls(present: Mapping[str, Contender], options: Options) -> dict[str, list[float]]:
    later: dict[str, list[float]] = {name: [] for name, contender in present.items() if not contender.once}
    began = time.perf_counter()
    for _ in range(options.rounds):
        for name, seconds in later.items():
            seconds.append(_timed(name, present[name], warm=True)[0])
        if time.perf_counter() - began > options.seconds:
            break
    return later


def measure(case: Case, options: Options, product_rate: float) -> Result:
    """A case whose answers disagree gets no steady times."""
    jax.clear_caches()  # or an earlier case's programs would hide some of the compiling
    result = Result(case.unit, case.curve)
    with ExitStack() as cleanup:
        present = _first_calls(case, options, result, cleanup)
        if result.failed:
            return result
        later = _later_calls(present, options)

    each = {}
    for name, timing in result.contenders.items():
        best = min(later.get(name) or [timing.first_seconds])
        timing.seconds_each = each[name] = best / (present[name].count or case.count)
        timing.compile_seconds = max(timing.first_seconds - best, 0) if later.get(name) else None
        if case.operations:
            timing.share_of_product_rate = case.operations / each[name] / product_rate
    ours = [name for name in each if name.startswith(OURS)]
    for name in each.keys() - ours:
        result.contenders[name].times_as_long_as = {own: each[name] / each[own] for own in ours}
    return result
