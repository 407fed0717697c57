"""The report of a study of optimisers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from boneax.report import figures, tables
from boneax.report.spreadsheet import csv_bytes
from boneax.report.tables import Table

_MARKS = {1: " +", 0: "", -1: " −"}


def table(metrics: Mapping[str, Any]) -> Table:
    """Median best fitness. + and − mark a variant significantly better or worse than the reference."""
    variants = metrics["variants"]
    rows = [
        [function, *(f"{v['medians'][function]:.3g}{_MARKS[v['outcomes'][function]]}" for v in variants)]
        for function in metrics["functions"]
    ]
    rows.append(["Mean rank", *(f"{v['mean_rank']:.2f}" for v in variants)])
    rows.append(["Wilcoxon p", *(tables.p_value(v["p"]) for v in variants)])
    return Table(["Function", *(v["name"] for v in variants)], rows)


def files(metrics: Mapping[str, Any], histories: Mapping[str, np.ndarray], floor: float) -> dict[str, bytes]:
    rows = [
        [function, v["name"], v["medians"][function], v["mean_rank"], "" if np.isnan(p) else p]
        for v in metrics["variants"]
        for function, p in v["p_by_function"].items()
    ]
    with figures.styled():
        drawn = {"convergence": figures.convergence(histories, metrics["functions"], floor)}
        page = figures.with_page("study.html", drawn, metrics=metrics, medians=table(metrics), floor=floor)
    header = ["function", "variant", "median", "mean_rank", "p_holm"]
    return page | {"variants.csv": csv_bytes(header, rows), "variants.tex": tables.latex(table(metrics))}
