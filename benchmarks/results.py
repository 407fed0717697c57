"""Results as Markdown, as JSON and as a figure."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.timing import Result, Timing

COLUMNS = (
    *("Work", "Contender", "Compile, s", "Steady time", "boneax is faster by"),
    *("Peak memory, MB", "Share of product rate", "Agreement"),
)


def _row(*cells: str) -> str:
    return f"| {' | '.join([*cells, *[''] * (len(COLUMNS) - len(cells))])} |"


def heading(facts: Mapping[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in facts["versions"].items())
    lines = [
        *["TINY SIZES: these figures check the benchmarks, and measure nothing."] * facts["tiny"],
        f"{facts['cpu']}, {facts['cores']} cores. Device: {facts['device']}. "
        f"A float32 matrix product runs at {facts['product_rate'] / 1e9:,.0f} GFLOP/s.",
        f"{versions}. Not installed: {', '.join(facts['missing']) or 'nothing'}.",
        "Memory is the host's: a process's peak, or the rise during a first call, compiling included.\n",
    ]
    return "\n".join([*lines, _row(*COLUMNS), _row(*["---"] * len(COLUMNS))])


def _cells(timing: Timing, unit: str) -> list[str]:
    def shown(value: float | None, form: str, scale: float = 1) -> str:
        return "" if value is None else form.format(value * scale)

    slow = (timing.seconds_each or 0) >= 1
    return [
        shown(timing.compile_seconds, "{:.1f}"),
        shown(timing.seconds_each, f"{{:.4g}} {'s' if slow else 'ms'} / {unit}", 1 if slow else 1000),
        ", ".join(f"{ratio:.2f}×" for ratio in timing.times_as_long_as.values()),
        shown(timing.peak_bytes, "{:,.0f}", 1e-6),
        shown(timing.share_of_product_rate, "{:.0%}"),
        timing.answer,
    ]


def rows(name: str, result: Result) -> str:
    """A peer has a ratio for each of boneax's rows, in their order."""
    lines = [_row(name, who, *_cells(timing, result.unit)) for who, timing in result.contenders.items()]
    lines += [_row(name, f"{who}: left out, {why}") for who, why in result.left_out.items()]
    for kind, why in (("Skipped", result.skipped), ("FAILED", result.failed)):
        lines += [_row(name, f"{kind}: {' '.join(why.split())}")] * bool(why)
    return "\n".join(lines)


def save(file: Path, facts: Mapping[str, Any], results: Mapping[str, Result]) -> None:
    """All at once, so that a run that is cut short leaves a whole file."""
    cases = {name: dataclasses.asdict(result) for name, result in results.items()}
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps({"machine": facts, "cases": cases}, indent=1, ensure_ascii=False), "utf-8")
    partial.replace(file)


def curves(results: Mapping[str, Result]) -> Figure:
    """A panel for each curve, and a line for each contender."""
    panels: dict[tuple[str, str, str], dict[str, list]] = {}
    for result in results.values():
        if result.curve and not result.failed:
            title, axis, place = result.curve
            lines = panels.setdefault((title, axis, f"ms / {result.unit}"), {})
            for name, timing in result.contenders.items():
                lines.setdefault(name, []).append((place, 1000 * (timing.seconds_each or 0)))
    figure = Figure(figsize=(5 * max(len(panels), 1), 4), layout="constrained")
    for number, ((title, axis, unit), lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), number, title=title, xlabel=axis, ylabel=unit)
        for name, points in lines.items():
            axes.loglog(*zip(*sorted(points), strict=True), "o-", label=name)
        places = sorted({place for points in lines.values() for place, _ in points})
        axes.set_xticks(places, [f"{place:,}" for place in places])
        axes.set_xticks([], minor=True)
        axes.legend()
    return figure
