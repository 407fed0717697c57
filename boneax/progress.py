"""How long work announces itself. The library is silent until a display is installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]

# Plain stacks, not context variables: JAX runs host callbacks on threads of its own.
_displays: list[Display] = []
_open_tasks: list[Advance] = []


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the progress of everything inside the block to `display(description, total)`."""
    _displays.append(display)
    try:
        yield
    finally:
        _displays.pop()


def is_shown() -> bool:
    return bool(_displays)


@contextmanager
def task(description: str, total: int) -> Iterator[Advance]:
    """Yield a function to call with the number of steps just finished."""
    if not _displays:
        yield lambda steps: None
        return
    with _displays[-1](description, total) as advance:
        _open_tasks.append(advance)
        try:
            yield advance
        finally:
            _open_tasks.remove(advance)


def tick(*_: object) -> None:
    """Advance the innermost task. Compiled loops call this one function, so a new task is no new program."""
    for advance in _open_tasks[-1:]:
        advance(1)
