"""python -m benchmarks [SUITE …] times boneax beside its peers, and prints a Markdown table."""

import argparse
import importlib
import json
from pathlib import Path

import boneax
from benchmarks.timing import OURS, measure
from boneax.configuration import restart_with_huge_pages

SUITES = ("herd", "eho_loop", "features", "training", "measures")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"from {', '.join(SUITES)}")
    parser.add_argument("--only", default="", help="run the cases whose names hold this text")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="write the times here too")
    arguments = parser.parse_args()
    restart_with_huge_pages()
    boneax.configure()
    results = {}
    print("| Work | Contender | First call, s | ms each | boneax is faster by |\n|---|---|---|---|---|")
    for suite in arguments.suites:
        for name, make in importlib.import_module(f"benchmarks.{suite}").CASES.items():
            if arguments.only not in name:
                continue
            case = make()
            results[name] = times = measure(case, arguments.rounds)
            for contender, seconds in times.items():
                ratio = "" if contender.startswith(OURS) else f"{seconds['best'] / times[OURS]['best']:.2f}×"
                each = f"{1000 * seconds['best'] / case.count:.4g} / {case.unit}"
                print(f"| {name} | {contender} | {seconds['first']:.1f} | {each} | {ratio} |", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
