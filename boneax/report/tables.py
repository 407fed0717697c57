"""Tables of scores, made once and shown in the terminal, the page, CSV and LaTeX."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from boneax.evaluation.metrics import HEADLINE
from boneax.report.spreadsheet import csv_bytes

Summary = Mapping[str, Any]
_TITLES = {
    "kappa": "κ",
    "auc": "AUC",
    "f1": "F1",
    "g_measure": "G-measure",
    "false_positive_rate": "FPR",
    "n": "n",
}
_TWO_CLASS = ("sensitivity", "specificity", "precision", "false_positive_rate", "f1")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"±": r"$\pm$", "κ": r"$\kappa$", "–": "--", "−": "$-$"}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def number(value: float) -> str:
    return str(value) if isinstance(value, int) else "–" if math.isnan(value) else f"{value:.3f}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else number(p)


def _mean_and_sd(spread: Summary, name: str) -> str:
    sd = spread["sd"][name]
    return number(spread["mean"][name]) + ("" if math.isnan(sd) else f" ± {sd:.3f}")


def of(corner: str, rows: Mapping[str, Summary], measures: Sequence[str]) -> Table:
    cells = [[name, *(number(row[measure]) for measure in measures)] for name, row in rows.items()]
    return Table([corner, *map(title, measures)], cells)


def headline(metrics: Summary) -> Table:
    header, rows = of("", {"Test": metrics["test"]}, HEADLINE)
    rows = list(rows)
    if intervals := metrics["intervals"]:
        rows.append(
            ["95% interval", *("–".join(map(number, intervals.get(name, [math.nan]))) for name in HEADLINE)]
        )
    if repeats := metrics.get("repeats"):
        rows.append([f"Test, {repeats['count']} seeds", *(_mean_and_sd(repeats, name) for name in HEADLINE)])
    reader = "Reader alone" if metrics["simulated_reader"] is None else "Simulated reader alone"
    named = {"Test, by study": "per_study", reader: "reader", "Training": "train"}
    others = {name: metrics[key] for name, key in named.items() if metrics.get(key)}
    others[f"Always {metrics['baseline']['always']}"] = metrics["baseline"]
    return Table(header, [*rows, *of("", others, HEADLINE).rows])


def simulated(accuracy: float) -> str:
    return f"SIMULATED READER: true labels changed at random, {accuracy:.0%} right. No person was asked."


def parts(scores: Mapping[str, Summary]) -> Table:
    two_class = [name for name in _TWO_CLASS if name in next(iter(scores.values()))]
    return of("Part", scores, ("n", *HEADLINE, *two_class))


def variants_by_part(summaries: Sequence[Summary]) -> dict[str, Table]:
    """For each measure, a row a variant and a column a body part."""
    names = list(summaries[0]["per_part"])
    measures = [
        m for m in ("accuracy", "precision", "sensitivity", "f1", "auc", "kappa") if m in summaries[0]["test"]
    ]

    def row(variant: Summary, measure: str) -> list[str]:
        return [
            variant["name"],
            *(number(variant["per_part"].get(name, {}).get(measure, math.nan)) for name in names),
        ]

    return {title(m): Table(["", *names], [row(v, m) for v in summaries]) for m in measures if names}


def per_class(scores: Summary) -> Table:
    return of("Class", scores["per_class"], list(next(iter(scores["per_class"].values()))))


def subgroups(corner: str, scores: Mapping[str, Summary]) -> Table:
    return of(corner, scores, ("n", *HEADLINE))


def variants(summaries: Sequence[Summary]) -> Table:
    rows = [
        [v["name"], *(_mean_and_sd(v, name) for name in HEADLINE), p_value(v["p_holm"])] for v in summaries
    ]
    return Table(["Variant", *map(title, HEADLINE), "p"], rows)


def rule_sizes(summaries: Sequence[Summary]) -> Table:
    """Means over the folds, for the variants that are ANFIS."""
    sizes = {"rules": "Rules", "if_terms": "IF terms a rule", "then_terms": "THEN terms a rule"}
    rows = [
        [v["name"], *(f"{statistics.mean(fold[size] for fold in v['chosen']):.1f}" for size in sizes)]
        for v in summaries
        if all("rules" in fold for fold in v["chosen"])
    ]
    return Table(["Size of the rule base", *sizes.values()], rows)


def two_class(summaries: Sequence[Summary]) -> Table:
    return of(
        "", {variant["name"]: variant["test"] for variant in summaries}, ("accuracy", *_TWO_CLASS, "auc")
    )


def folds(split: Summary) -> Table:
    classes = list(split["parts"][0]["train"])
    rows = [
        [str(fold), *(f"{part['train'][name]} / {part['test'][name]}" for name in classes)]
        for fold, part in enumerate(split["parts"], start=1)
    ]
    return Table(["Fold (training / test)", *classes], rows)


def split_in_words(split: Summary) -> str:
    kind = {"kfold": f"{split['folds']} folds", "holdout": "One holdout", "given": "The given test set"}[
        split["kind"]
    ]
    return (
        f"{kind}, rows not grouped"
        if split["group_by"] == "none"
        else f"{kind}, each {split['group_by']} on one side"
    )


def latex(table: Table) -> bytes:
    def line(cells: Sequence[str]) -> str:
        # The braces keep a row that starts with [ or * from being read as part of the line break before it.
        return "{}" + " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + r" \\"

    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    lines = [
        begin,
        r"\hline",
        line(table.header),
        r"\hline",
        *map(line, table.rows),
        r"\hline",
        r"\end{tabular}",
        "",
    ]
    return "\n".join(lines).encode()


def variant_files(summaries: Sequence[Summary]) -> dict[str, bytes]:
    pooled = [name for name in _TWO_CLASS if name in summaries[0]["test"]]
    header = [
        "variant",
        *(f"{name}_{kind}" for name in HEADLINE for kind in ("mean", "sd")),
        "p",
        "p_holm",
        *pooled,
    ]

    def numbers(v: Summary) -> list[float]:
        spreads = [v[kind][name] for name in HEADLINE for kind in ("mean", "sd")]
        return [*spreads, v["p"], v["p_holm"], *(v["test"][name] for name in pooled)]

    rows = [
        [v["name"], *("" if math.isnan(x) else round(float(x), 6) for x in numbers(v)), v["over"]]
        for v in summaries
    ]
    return {"variants.csv": csv_bytes([*header, "over"], rows), "variants.tex": latex(variants(summaries))}
