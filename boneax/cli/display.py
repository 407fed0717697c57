"""Progress bars and tables. A log that is not a terminal gets plain lines."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table as RichTable
from rich.text import Text

from boneax import devices, progress
from boneax.report.tables import Table

LOG_SECONDS = 10


@contextmanager
def progress_shown() -> Iterator[None]:
    console = Console(stderr=True, quiet=not devices.is_first_process())
    columns = (
        "{task.description:<26}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
    )
    bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    seen: set[str] = set()
    last_line = time.monotonic()

    @contextmanager
    def display(description: str, total: int) -> Iterator[progress.Advance]:
        task, done = bars.add_task(description, total=total), 0

        def advance(steps: int) -> None:
            nonlocal done, last_line
            done += steps
            bars.advance(task, steps)
            if bars.disable and (description not in seen or time.monotonic() - last_line > LOG_SECONDS):
                seen.add(description)
                last_line = time.monotonic()
                console.out(f"{description}: {done}/{total}", highlight=False)

        try:
            yield advance
        finally:
            bars.remove_task(task)

    with bars, progress.shown_by(display):
        yield


def table(shown: Table) -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(shown.header):
        drawn.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in shown.rows:
        drawn.add_row(*map(Text, row))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(drawn)
    console.print()


def notes(lines: Iterable[str]) -> None:
    for line in lines:
        print(f"Note: {line}")
