"""The examples in the docs and the docstrings run, and the flags and pages that the docs name exist."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

from boneax.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = {
    page: re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL) for page in PAGES
}
MODULES = [path for path in sorted(ROOT.glob("boneax/**/*.py")) if ">>>" in path.read_text(encoding="utf-8")]
BENCHMARK_FLAGS = re.findall(
    r'"--(\w+)"', "".join(p.read_text("utf-8") for p in ROOT.glob("benchmarks/*.py"))
)
SLURM_FLAGS = ("nodes", "ntasks", "gpus", "cpus", "kill")
OTHER_FLAGS = {"flagfile", "help", "record", "local", "no", "xla_cpu_prefer_vector_width"}
OTHER_FLAGS |= {*BENCHMARK_FLAGS, *SLURM_FLAGS}


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES[page]], ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(EXAMPLES[page]), page.name, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.name)
def test_a_docstrings_examples_run(path):
    results = doctest.testmod(importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts)))
    assert results.attempted and not results.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_real_flags_and_files(page):
    text, known = (
        page.read_text(encoding="utf-8"),
        {name for _, one in COMMANDS.values() for name in one.as_flags()},
    )
    named = set(re.findall(r"(?<![\w-])--([a-z][a-z_]+)", text))
    assert not named - known - {f"no{name}" for name in known} - OTHER_FLAGS
    assert all((page.parent / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", text))
