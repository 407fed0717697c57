"""How long work announces itself. The library is silent until a display is installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the progress of everything inside the block to `display(description, total)`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def is_shown() -> bool:
    return _display.get() is not None


@contextmanager
def task(description: str, total: int) -> Iterator[Advance]:
    """Yield a function to call with the number of steps just finished."""
    display = _display.get()
    if display is None:
        yield lambda steps: None
    else:
        with display(description, total) as advance:
            yield advance
