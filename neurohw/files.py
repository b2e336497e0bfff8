"""Output that appears whole or not at all, and never at the cost of a user's own files."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from neurohw.errors import InputError

PathLike = str | os.PathLike[str]

MANIFEST = ".neurohw"
"""Names the command that wrote a folder, and lists the entries that a later run of it may replace."""

_HEADING = "# neurohw "
_TELLTALES = {"interface.json": "build", "front.json": "explore", "adc.cir": "adc"}
"""The command behind a manifest that has no heading."""
_SCRATCH = ".neurohw-"
_LOCK = ".lock"
_SWAP_LOCK = ".neurohw.lock"
_DAY = 24 * 3600
_RETRY_SECONDS = 0.02
_MOST_RETRIES = 1500


def write_text(path: Path, text: str) -> None:
    """As UTF-8, with the same line ends on every system."""
    path.write_text(text, encoding="utf-8", newline="\n")


def read_text(path: PathLike, *, most_megabytes: int = 1000) -> str:
    """The text of a UTF-8 file."""
    try:
        if Path(path).stat().st_size > most_megabytes * 10**6:
            raise InputError(
                f"{path}: is larger than the {most_megabytes:,} MB that such a file may take. "
                "Check that it is the right file, or make it smaller."
            )
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8.") from error


def output_suffix(path: PathLike, suffixes: Collection[str], what: str) -> str:
    """The suffix of `path` in lower case, which must be one of those that `what` can be saved with."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"{path}: {what} cannot be saved under this name. End it in {', '.join(suffixes)}.")
    return suffix


def _lock(file: BinaryIO) -> bool:
    """Whether this process now holds the file's lock, which the system frees however the process ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other run is moving its files into `folder`, and keep the others out meanwhile."""
    path = folder / _SWAP_LOCK
    for _ in range(_MOST_RETRIES):
        with path.open("ab") as file:
            if _lock(file) and _is_still_named(file, path):
                try:
                    yield
                finally:
                    with suppress(OSError):  # Windows removes no open file.
                        path.unlink()
                return
        time.sleep(_RETRY_SECONDS)
    raise InputError(f"{folder}: cannot be locked, or another run keeps it locked. Choose another folder.")


def _is_still_named(file: BinaryIO, path: Path) -> bool:
    """A lock on a file that its last holder has removed keeps nobody out."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _is_abandoned(scratch: Path) -> bool:
    if (scratch / _LOCK).is_file() and (scratch / _LOCK).stat().st_size:
        with (scratch / _LOCK).open("r+b") as file:
            return _lock(file)
    return time.time() - scratch.stat().st_mtime > _DAY


def _remove_abandoned(place: Path) -> None:
    """Remove the scratch folders of runs that were killed."""
    for scratch in place.glob(_SCRATCH + "?" * 8):
        with suppress(OSError):
            if _is_abandoned(scratch):
                shutil.rmtree(scratch)


@contextmanager
def _scratch_in(place: Path, output: PathLike) -> Iterator[Path]:
    """A scratch folder on the file system of `output`, so that a rename is atomic."""
    try:
        place.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(place)
        scratch = tempfile.TemporaryDirectory(dir=place, prefix=_SCRATCH, ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror}). Choose another place.") from error
    with scratch as name, Path(name, _LOCK).open("wb", buffering=0) as lock:
        if _lock(lock):
            lock.write(b"held")
        yield Path(name)


def _manifest(folder: Path) -> tuple[str | None, set[str]]:
    """The command that wrote the folder, and the names that it wrote there."""
    lines = read_text(folder / MANIFEST).splitlines() if (folder / MANIFEST).is_file() else []
    if lines and lines[0].startswith(_HEADING):
        return lines[0].removeprefix(_HEADING), set(lines[1:])
    return next((_TELLTALES[name] for name in lines if name in _TELLTALES), None), set(lines)


def _lies_in(path: PathLike, entries: Collection[Path]) -> bool:
    """Whether `path` is one of `entries` or inside one. Names alone would miss links, and letter case on some disks."""
    real = Path(path).resolve()
    places = [place for place in (real, *real.parents) if place.exists()]
    return real in entries or any(entry.exists() and place.samefile(entry) for place in places for entry in entries)


@contextmanager
def output_file(path: PathLike, *, sources: Iterable[PathLike | None] | None = None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds.

    A command gives its `sources`. Neither they nor a part of a folder that another command wrote are then replaced.
    """
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a device or a pipe. Give the name of a file.")
    if any(source is not None and _lies_in(source, [target]) for source in sources or ()):
        raise InputError(f"{path} is also an input, and would be lost. Choose another name for the output.")
    for folder in () if sources is None else target.parents[:2]:
        command, names = _manifest(folder)
        if target.exists() and _lies_in(target, [folder / name for name in names]):
            raise InputError(f"{path} belongs to the output of `neurohw {command}`. Choose another name.")
    with _scratch_in(target.parent, path) as scratch:
        yield scratch / target.name
        os.replace(scratch / target.name, target)


def _is_incidental(entry: Path) -> bool:
    """File managers and other tools leave these in any folder."""
    return entry.name.startswith(".") or entry.name.lower() in ("thumbs.db", "desktop.ini")


def _owned_entries(folder: Path, command: str | None) -> set[str]:
    if not (folder / MANIFEST).is_file():
        if not folder.exists() or (folder.is_dir() and all(map(_is_incidental, folder.iterdir()))):
            return set()
        raise InputError(
            f"{folder} exists and is not a folder that neurohw wrote, so it is left alone. "
            "Choose a new or empty folder."
        )
    writer, listed = _manifest(folder)
    owned = {entry.name for entry in folder.iterdir() if entry.name in listed}
    if owned and command and writer not in (None, command):
        raise InputError(f"{folder} holds the output of `neurohw {writer}`, which would be lost. Choose a new folder.")
    return owned | {MANIFEST}


@contextmanager
def output_folder(path: PathLike, command: str | None = None, *, sources: Iterable[object] = ()) -> Iterator[Path]:
    """Yield an empty folder whose entries replace those of an earlier run of `command` in `path`, on success.

    Files that the user added to `path` stay. It is refused at once if neurohw did not write it, if another command
    did, or if a path among `sources` would be replaced.
    """
    target = Path(path).resolve()
    replaced = [target / name for name in _owned_entries(Path(path), command)]
    for source in sources:
        if isinstance(source, str | os.PathLike) and _lies_in(source, replaced):
            raise InputError(f"{source} is an input, and writing {path} would replace it. Choose another folder.")
    _remove_abandoned(target.parent)
    # A folder that exists may be a mount point, or have a parent that cannot be written.
    with _scratch_in(target if target.exists() else target.parent, path) as scratch:
        fresh = scratch / "fresh"
        retired = scratch / "retired"
        fresh.mkdir()
        retired.mkdir()
        yield fresh
        names = sorted(entry.name for entry in fresh.iterdir())
        lines = [_HEADING + command, *names] if command else names
        (fresh / MANIFEST).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")
        target.mkdir(exist_ok=True)
        with _sole_writer(target):
            owned = _owned_entries(target, command)
            for name in names:
                if os.path.lexists(target / name) and not _lies_in(target / name, [target / each for each in owned]):
                    raise InputError(f"{Path(path) / name} was not written by neurohw. Move it, and run again.")
            # The manifest leaves last and arrives first, so that a run which starts now sees whose the files are.
            leaving = sorted(owned, key=lambda name: name == MANIFEST)
            moves = [(target / name, retired / name) for name in leaving]
            moves += [(fresh / name, target / name) for name in [MANIFEST, *names]]
            _move_all_or_none(moves)


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    try:
        for source, destination in moves:
            shutil.move(source, destination)
    except BaseException:
        for source, destination in reversed(moves):
            if destination.exists() and not source.exists():
                shutil.move(destination, source)
        raise
