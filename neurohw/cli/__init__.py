"""The `neurohw` command. Command modules import heavy libraries inside their functions, so that help is instant."""

import atexit
import functools
import gc
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

import typer

from neurohw.errors import InputError, NeurohwError
from neurohw.progress import show_progress

INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

_COMMANDS = {
    "demo": ("demo",),
    "build": ("build",),
    "update": ("update",),
    "explore": ("explore",),
    "run": ("run",),
    "verify": ("verify", "compare"),
    "show": ("show",),
    "fit": ("fit",),
    "analog": ("sim", "spice", "adc"),
    "crossbar": ("crossbar",),
}

app = typer.Typer(
    name="neurohw",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Rich help takes longer to import than everything else together.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 good; 1 a check failed, a budget was missed or the design does not fit; 2 bad input.",
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"neurohw {version('neurohw')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Simulate neural networks as circuits, and turn them into small, verified Verilog."""


def _fail(message: str, status: int) -> NoReturn:
    # Amaranth would warn of the hardware that was left unfinished.
    warnings.filterwarnings("ignore", ".* created but never used")
    # A message may quote a label or a name from the user's file, whose control characters must not reach the terminal.
    shown = (each if each.isprintable() or each in "\n\t" else repr(each)[1:-1] for each in message)
    print("".join(shown), file=sys.stderr)
    raise typer.Exit(status)


_was_interrupted = threading.Event()


def _interrupt(*signal_and_frame: object) -> NoReturn:
    _was_interrupted.set()
    raise KeyboardInterrupt


@contextmanager
def _no_lost_interrupt() -> Iterator[None]:
    """Ctrl-C can land in a callback. LLVM drops it there and may then fail, and pydantic makes it another error."""
    again = threading.Timer(1, signal.raise_signal, [signal.SIGTERM])
    usual = sys.unraisablehook

    def hook(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            usual(dropped)
        elif again.ident is None:
            again.start()

    sys.unraisablehook = hook
    try:
        yield
    except Exception:
        if not _was_interrupted.is_set():
            raise
        raise KeyboardInterrupt from None
    finally:
        again.cancel()
        sys.unraisablehook = usual


def _for_terminal(command: Callable[..., None]) -> Callable[..., None]:
    """`command` with progress bars, and with a message and an exit status in place of a traceback."""

    @functools.wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        try:
            with show_progress(), _no_lost_interrupt():
                command(*arguments, **options)
        except NeurohwError as error:
            _fail(f"error: {error}", error.exit_status)
        except BrokenPipeError:
            raise  # The reader has seen enough, as `head` does; typer ends quietly.
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _fail(f"error: {place}{error.strerror or error}.", InputError.exit_status)
        except MemoryError:
            _fail("error: out of memory. Use a smaller model or less data.", NeurohwError.exit_status)
        except KeyboardInterrupt:
            _fail("interrupted", INTERRUPTED)

    return guarded


for _module, _names in _COMMANDS.items():
    for _name in _names:
        app.command(_name)(_for_terminal(getattr(importlib.import_module(f"{__name__}.{_module}"), _name)))


def main() -> None:
    # Redirected output on Windows has an encoding that lacks most of the names that a model may hold.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being terminated then tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, _interrupt)
    # A job that was started in the background ignores Ctrl-C.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    # A build makes millions of objects that live to its end. At Python's usual rate, looking for dead ones among them
    # takes a seventh of its time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, 50, 100)
    ending = _Ending()
    # Registered before the libraries are loaded, it runs after all that they do at exit.
    atexit.register(ending.leave)
    try:
        app(prog_name="neurohw")
    except SystemExit as end:
        ending.status = end.code
        raise


class _Ending:
    """Leaves without taking the libraries' objects apart, which would take a quarter of a short command's time."""

    status: object = None

    def leave(self) -> None:
        if isinstance(self.status, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(self.status)
