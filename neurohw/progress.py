"""Progress of long work: silent in a library, shown once a front end supplies a display."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw the tasks started inside this block on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal:
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    # Results printed meanwhile must stay on standard output, which rich would send to its own console.
    display = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    with display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Announce a piece of work, and yield a function that takes the amount just finished."""
    display = _display.get()
    if display is None:
        yield lambda amount: None
        return
    bar = display.add_task(description, total=total)
    try:
        yield lambda amount: display.advance(bar, amount)
    finally:
        display.remove_task(bar)
