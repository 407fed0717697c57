"""Matplotlib figures. They use no pyplot, so they leave the caller's own plots alone."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from boneax.anfis import RuleBase
from boneax.evaluation.metrics import Scored
from boneax.report import rendering

_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#7b3294"]
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=_COLOURS),
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "boneax",
    "pdf.fonttype": 42,
}
MOST_LEGIBLE = 20


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")  # the browser has the missing fonts
        yield


def rendered(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    figure.set_layout_engine("none")  # laid out once, for every format
    return content.getvalue()


def with_page(template: str, drawn: Mapping[str, Figure], **context: Any) -> dict[str, bytes]:
    """report.html, and its figures again as vector files."""
    vectors = {
        (name, kind): rendered(figure, kind) for name, figure in drawn.items() for kind in ("svg", "pdf")
    }
    inline = {name: rendering.inline("svg+xml", vectors[name, "svg"]) for name in drawn}
    named = {f"figures/boneax-{name}.{kind}": content for (name, kind), content in vectors.items()}
    return named | {"report.html": rendering.page(template, figures=inline, **context)}


def plain(text: str) -> str:
    """Users' text, kept from being read as mathematics or, by a leading underscore, hidden from legends."""
    text = text if len(text) <= 40 else f"{text[:39]}…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def panels(
    count: int, *, across: int = 3, width: float = 3.3, height: float = 2.8
) -> tuple[Figure, list[Axes]]:
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure((width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def confusions(matrices: Mapping[str, Sequence[Sequence[int]]], classes: Sequence[str]) -> Figure:
    side = 3.0 + 0.3 * min(len(classes), MOST_LEGIBLE)
    figure, axes = panels(len(matrices), width=side + 0.5, height=side)
    for ax, (name, matrix) in zip(axes, matrices.items(), strict=True):
        counts = np.array(matrix)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
        ax.set(title=name, xlabel="Predicted", ylabel="True", ylim=(len(classes), 0))
        if len(classes) <= MOST_LEGIBLE:
            middles, names = np.arange(len(classes)) + 0.5, list(map(plain, classes))
            ax.set_xticks(middles, names, rotation=25, ha="right")
            ax.set_yticks(middles, names)
            for (row, column), count in np.ndenumerate(counts):
                colour = "white" if shares[row, column] > 0.5 else "black"
                ax.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour)
    return figure


def ranking_curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """ROC and precision-recall curves, each from (is of the class, its probability)."""
    figure, (roc, precision_recall) = panels(2, width=4.8, height=3.6)
    for name, (truth, probability) in curves.items():
        if 0 < truth.sum() < len(truth):
            roc.plot(*roc_curve(truth, probability)[:2], label=plain(name), linewidth=1.2)
            precision, recall, _ = precision_recall_curve(truth, probability, drop_intermediate=True)
            precision_recall.step(recall, precision, where="post", linewidth=1.2)
    if 0 < len(roc.lines) <= MOST_LEGIBLE:
        figure.legend(loc="outside right upper", fontsize=8)
    roc.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.8, linestyle="-", zorder=0)
    roc.set(title="ROC", xlabel="False positive rate", ylabel="Recall")
    precision_recall.set(title="Precision-recall", xlabel="Recall", ylabel="Precision", ylim=(0, 1.03))
    return figure


def by_class(scored: Scored, classes: Sequence[str], positive: int | None) -> Figure:
    shown = range(len(classes)) if positive is None else [positive]
    return ranking_curves({classes[c]: (scored.labels == c, scored.probabilities[:, c]) for c in shown})


def by_variant(tests: Mapping[str, Scored], positive: int | None) -> Figure:
    """With more than two classes, each class against the rest is pooled into one curve."""

    def curve(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        truth = np.eye(scored.probabilities.shape[1], dtype=bool)[scored.labels]
        columns = slice(None) if positive is None else positive
        return truth[:, columns].ravel(), scored.probabilities[:, columns].ravel()

    return ranking_curves({name: curve(scored) for name, scored in tests.items()})


def learning(folds: Sequence[Mapping[str, Any]]) -> Figure:
    """One trainer's curves, a line for each fold."""
    searched = "fitness" in folds[0]
    figure, axes = panels(2 + searched)
    for curves in folds:
        steps = np.arange(1, len(curves["train_loss"]) + 1)
        line: dict[str, Any] = {"linewidth": 1.1, "linestyle": "-", "marker": "." if len(steps) < 3 else ""}
        for ax, measure in zip(axes, ("loss", "accuracy"), strict=False):
            for part, colour in (("train", _COLOURS[0]), ("validation", _COLOURS[1])):
                ax.plot(steps, curves[f"{part}_{measure}"], color=colour, **line)
        if searched:
            axes[2].plot(steps, curves["fitness"], color=_COLOURS[2], **line)
    for ax, name in zip(axes, ("Loss", "Accuracy", "EHO's best fitness"), strict=False):
        ax.set(title=name, xlabel="Generation" if searched else "Epoch")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes[0].legend(["training", "validation"])
    return figure


def variant_means(summaries: Sequence[Mapping[str, Any]]) -> Figure:
    figure, axes = panels(2, width=4.6, height=1.1 + 0.26 * len(summaries))
    for ax, (name, title) in zip(
        axes, {"balanced_accuracy": "Balanced accuracy", "auc": "AUC"}.items(), strict=True
    ):
        means, sds = ([variant[kind][name] for variant in summaries] for kind in ("mean", "sd"))
        ax.errorbar(means, range(len(means)), xerr=np.nan_to_num(sds), fmt="o", capsize=3)
        ax.set(title=title, ylim=(len(means) - 0.5, -0.5), yticks=[])
    axes[0].set_yticks(range(len(summaries)), [plain(variant["name"]) for variant in summaries])
    return figure


def reliability(calibration: Mapping[str, Any]) -> Figure:
    figure, (ax,) = panels(1, width=4.2, height=3.6)
    ax.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.8)
    ax.plot(calibration["stated"], calibration["observed"], color=_COLOURS[0], linewidth=1)
    sizes = 10 + 300 * calibration["n"] / calibration["n"].sum()
    ax.scatter(calibration["stated"], calibration["observed"], sizes, color=_COLOURS[0])
    ax.set(title="Reliability", xlabel="Stated probability", ylabel="Observed share")
    return figure


def deferral(curves: Mapping[str, Any], reader: str) -> Figure:
    figure, axes = panels(2, width=4.4, height=3.2)
    titles = {"kept": "Cases that the networks keep", "all": f"All cases, with {reader}"}
    for ax, (kind, title) in zip(axes, titles.items(), strict=True):
        for doubt, accuracies in curves["by"].items():
            ax.plot(curves["share_passed"], accuracies[kind], label=f"by {doubt}")
        ax.set(title=title, xlabel="Share passed to the reader, least certain first", ylabel="Accuracy")
    axes[0].legend()
    return figure


def reader_sweep(fused: Mapping[float, float], networks: float) -> Figure:
    figure, (ax,) = panels(1, width=4.6, height=3.4)
    ax.plot(list(fused), list(fused.values()), marker="o", label="fusion")
    ax.plot(list(fused), list(fused), label="simulated reader alone")
    ax.axhline(networks, color=_COLOURS[2], label="networks alone")
    ax.set(xlabel="The simulated reader's accuracy", ylabel="Accuracy")
    ax.legend()
    return figure


def memberships(rules: RuleBase, most: int = 6) -> Figure:
    """The fuzzy sets, with their hedges, on the `most` inputs that best tell the rules apart."""
    columns = rules.telling_inputs()[:most] or [0]
    figure, axes = panels(len(columns), height=2.2)
    for ax, column in zip(axes, columns, strict=True):
        near = slice(len(rules.positions) // 4, -len(rules.positions) // 4)
        for rule in rules.kept:
            ax.plot(
                rules.positions[near, column], rules.curves[near, rule, column] ** rules.hedges[rule, column]
            )
        name = rules.inputs[column]
        ax.set(
            xlabel=plain(f"{name} ({rules.units[name]})" if name in rules.units else name),
            ylabel="μ",
            ylim=(0, 1.03),
        )
    if len(rules.kept) <= MOST_LEGIBLE:
        names = [f"Rule {number}" for number in range(1, len(rules.kept) + 1)]
        figure.legend(axes[0].lines, names, loc="outside right upper", fontsize=8)
    return figure


def convergence(histories: Mapping[str, np.ndarray], functions: Sequence[str], floor: float) -> Figure:
    """Each history is (functions, seeds, generations). A line is the median, and its band the quartiles."""
    figure, axes = panels(len(functions), height=2.5)
    for index, (ax, function) in enumerate(zip(axes, functions, strict=True)):
        for history in histories.values():
            low, median, high = np.percentile(
                np.log10(np.clip(history[index], floor, 1e38)), [25, 50, 75], axis=0
            )
            generations = np.arange(1, len(median) + 1)
            (line,) = ax.plot(generations, median, linewidth=1.2)
            ax.fill_between(generations, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        ax.set(title=function, xlabel="Generation", ylabel="log₁₀ of the best fitness")
    figure.legend(axes[0].lines, list(map(plain, histories)), loc="outside upper center", ncols=3)
    return figure
