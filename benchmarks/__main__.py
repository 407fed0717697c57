"""python -m benchmarks [SUITE …] checks boneax against its peers, times them, and prints a Markdown table."""

import argparse
import dataclasses
import importlib
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

import boneax
from benchmarks import machine, results
from benchmarks.timing import Case, Options, Result, Skipped, measure
from boneax.configuration import restart_with_huge_pages

SUITES = ("herd", "eho_loop", "features", "training", "measures", "curves", "jobs", "interfaces", "scale")
FOR_A_GPU = "accelerator"


def parse(typed: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", default=SUITES, metavar="SUITE", help=f"from {', '.join(SUITES)}, {FOR_A_GPU}")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--only", default="", metavar="REGEX", help="the cases to run")
    add("--skip", default="", metavar="REGEX", help="the cases not to run")
    add("--without", default="", metavar="REGEX", help="the contenders to leave out")
    add("--rounds", type=int, default=Options.rounds, help="steady calls, of which the best counts")
    add("--seconds", type=float, default=Options.seconds, help="a case starts no more rounds after this")
    add("--images", type=int, help="images in a whole job, or in a large prediction")
    add("--epochs", type=int, help="epochs of fine-tuning in a whole job, on both sides")
    add("--side", type=int, help="the backbones' image size in a whole job, on both sides")
    add("--seeded", action="store_true", help="seeded random weights for features and training")
    add("--tiny", action="store_true", help="tiny sizes, to check the benchmarks themselves")
    add("--work", type=Path, help="keep data, runs and the interfaces' models here, to use them again")
    add("--json", type=Path, help="write the results here as they come, and any curves beside it as a PNG")
    arguments = parser.parse_args(typed)
    if unknown := set(arguments.suites) - {*SUITES, FOR_A_GPU}:
        parser.error(f"there is no suite {unknown.pop()}: choose from {', '.join(SUITES)}, {FOR_A_GPU}")
    if arguments.rounds < 1:
        parser.error("a steady time needs --rounds=1 or more")
    return arguments


def attempt(make: Callable[[], Case], options: Options, product_rate: float) -> Result:
    """One case's failure does not cost the others' results."""
    try:
        return measure(make(), options, product_rate)
    except Skipped as reason:
        return Result(skipped=str(reason))
    except Exception as error:
        traceback.print_exc()
        return Result(failed=f"{type(error).__name__}: {error}"[-300:])


def run(arguments: argparse.Namespace, work: Path) -> int:
    """The exit status: 1 if any case failed or disagreed."""
    given: Any = vars(arguments) | {"work": work, "insist": "bfloat16" in arguments.only}
    options = Options(**{field.name: given[field.name] for field in dataclasses.fields(Options)})
    cases = {
        name: make
        for suite in arguments.suites
        for name, make in importlib.import_module(f"benchmarks.{suite}").cases(options).items()
        if re.search(arguments.only, name) and not (arguments.skip and re.search(arguments.skip, name))
    }
    if not cases:
        sys.exit("No case is left by --only and --skip: see --list.")
    if arguments.list:
        print("\n".join(cases))
        return 0
    facts, found = machine.facts(tiny=options.tiny), {}
    print(results.heading(facts), flush=True)
    for name, make in cases.items():
        found[name] = result = attempt(make, options, facts["product_rate"])
        print(results.rows(name, result), flush=True)
        if arguments.json:
            results.save(arguments.json, facts, found)
            if result.curve:
                results.curves(found).savefig(arguments.json.with_suffix(".png"), dpi=120)
    return int(any(result.failed for result in found.values()))


def main() -> None:
    arguments = parse(sys.argv[1:])
    restart_with_huge_pages()
    boneax.configure()
    jax.config.update("jax_enable_compilation_cache", False)  # compile times are to be true ones
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{scratch}/inductor"  # and torch.compile's too
        os.environ["BONEAX_CACHE"] = f"{scratch}/cache"
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        sys.exit(run(arguments, work))


if __name__ == "__main__":
    main()
