"""Formats that the user sets by hand, written into the netlist as rounded weights and quantise cells."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.errors import InputError
from neurohw.files import PathLike, read_text
from neurohw.fixed.goal import Goal
from neurohw.fixed.lowering.context import HEADROOM
from neurohw.fixed.ports import Ports
from neurohw.netlist import Cell, Format, Input, Netlist, Quantise, Scan
from neurohw.netlist.values import Array, dense
from neurohw.sim.golden import simulate

Formats = Mapping[str, Any]
"""Cell names or patterns, each with a format for its output, or with formats for `output`, `weights` and `bias`."""

Precision = Format | str | int | None
"""One format, or one width, for everything."""

_FIELDS = {
    "gate": {"weights": "weights", "bias": "threshold"},
    "mac": {"weights": "weights", "bias": "bias"},
    "scale": {"weights": "gain", "bias": "offset"},
    "add": {"bias": "bias"},
    "reduce": {"bias": "bias"},
    "embedding": {"weights": "table"},
    "distance": {"weights": "centres"},
}
_COMPUTING = ("input", "mac", "add", "reduce", "matmul", "embedding", "distance", "activation", "product", "scale")


def _read_formats(path: PathLike) -> Formats:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if len(entries) < len(pairs):
            raise InputError(f"{path}: a name stands twice among {', '.join(entries)}. Keep one entry for each.")
        return entries

    try:
        formats = json.loads(read_text(path, most_megabytes=1), object_pairs_hook=once_each)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path}: is not valid JSON ({error}). Write it like {{"relu1": "u8.4"}}.') from None
    if not isinstance(formats, dict):
        raise InputError(f'{path}: must map cell names to formats. Write it like {{"relu1": "u8.4"}}.')
    return formats


def _by_path(netlist: Netlist, prefix: str = "") -> Iterator[tuple[str, Cell]]:
    """Every cell with its name. One in the body of a scan cell has that cell's name and a slash before its own."""
    for cell in netlist.cells:
        if not (prefix and isinstance(cell, Input)):
            yield prefix + cell.name, cell
        if isinstance(cell, Scan):
            yield from _by_path(cell.body, f"{prefix}{cell.name}/")


def _by_alias(netlist: Netlist, paths: Iterable[str]) -> dict[str, str]:
    """The paths of cells that have the model's own names, by their numbered ones."""
    aliases = {name: alias for alias, name in netlist.aliases}
    parts = {path: path.partition("/") for path in paths}
    return {aliases[cell] + slash + inner: path for path, (cell, slash, inner) in parts.items() if cell in aliases}


def _settings_by_cell(netlist: Netlist, formats: Formats) -> dict[str, dict[str, Any]]:
    """A cell's own entry overrides patterns, and a later pattern an earlier one. A cell also answers to its alias."""
    settings: dict[str, dict[str, Any]] = {}
    known = dict(_by_path(netlist))
    spellings = _by_alias(netlist, known) | {path: path for path in known}
    for key in sorted(formats, key=lambda key: key in spellings):
        entry = formats[key] if isinstance(formats[key], Mapping) else {"output": formats[key]}
        matched = (path for spelling, path in spellings.items() if fnmatchcase(spelling, key))
        cells = [spellings[key]] if key in spellings else [path for path in matched if known[path].kind in _COMPUTING]
        if not cells:
            raise InputError(f"the formats name {key!r}, which is no cell in use. Use {', '.join(known)}.")
        for part, format in entry.items():
            takers = [path for path in cells if part == "output" or part in _FIELDS.get(known[path].kind, ())]
            if not takers:
                raise InputError(f"{key!r} has no {part!r} to give a format. A MAC has output, weights and bias.")
            _format(format, np.array([-1.0]), repr(key))
            for path in takers:
                settings.setdefault(path, {})[part] = format
    return settings


def _format(setting: Any, values: Array | None, place: str) -> Format:
    """A bare width gets the most fraction bits that leave room for the values."""
    try:
        if isinstance(setting, Format | str):
            return Format.parse(setting) if isinstance(setting, str) else setting
        if type(setting) is not int:
            raise InputError(f'{setting!r} is not a format. Write one like "s8.4", or a width like 8.')
        if values is None:
            raise InputError(f'a bare width needs --data to place its binary point. Or write it like "s{setting}.4".')
        signed = bool(values.min() < 0)
        top = Format.fixed(setting, signed=signed).high + 0.49
        fraction = int(np.floor(np.log2(top / (np.abs(values).max() or 1.0))))
        return Format.fixed(setting, fraction, signed=signed)
    except InputError as error:
        raise InputError(f"the format of {place}: {error}") from None


def _rounded(values: Any, setting: Any, place: str) -> Any:
    if sparse.issparse(values):
        return sparse.csr_array((_rounded(values.data, setting, place), values.indices, values.indptr), values.shape)
    return _format(setting, values, place).snap(values)


@dataclass(frozen=True)
class HandFormats:
    """The formats of each cell's `output`, `weights` and `bias`, by the cell's name."""

    by_cell: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, goal: Goal, ports: Ports, formats: Formats | PathLike | None, precision: Precision) -> "HandFormats":
        """The ports' formats override `formats`, and those override `precision`."""
        netlist = goal.netlist
        by_cell = dict[str, dict[str, Any]]()
        layers = [_at_precision(netlist, precision), _named(netlist, formats)]
        if isinstance(ports.inputs, Format):
            for cell in netlist.inputs:
                if cell.format not in (None, ports.inputs):
                    raise cell.fault(
                        "already has a format in the model. Leave out --input-format, or change the model."
                    )
            layers.append({cell.name: {"output": ports.inputs} for cell in netlist.inputs})
        if isinstance(ports.outputs, Format):
            numbers = (head.source for head in goal.heads if head.kind == "values" or goal.gives_scores)
            layers.append({net: {"output": ports.outputs} for net in numbers})
        for layer in layers:
            for name, parts in layer.items():
                by_cell[name] = by_cell.get(name, {}) | parts
        return cls(by_cell)

    def apply(
        self, netlist: Netlist, runs: Array | None, far_rows: Array | None = None
    ) -> tuple[Netlist, frozenset[str]]:
        """The netlist that computes in these formats, and the cells whose weights were set.

        A bare width leaves room for what `runs` give and, past the inputs, `far_rows` too.
        """
        extents: dict[int, list[float]] = defaultdict(list)

        def record(cell: Cell, values: Array) -> None:
            extents[id(cell)] += [values.min(), values.max()]

        def record_past_inputs(cell: Cell, values: Array) -> None:
            if not isinstance(cell, Input):
                record(cell, values)

        for rows, watcher in ((runs, record), (far_rows, record_past_inputs)):
            if rows is not None and self.has_bare_widths:
                simulate(netlist, rows, watcher=watcher)
        pinned: set[str] = set()
        return self._formatted(netlist, "", extents, pinned), frozenset(pinned)

    def _formatted(
        self, netlist: Netlist, prefix: str, extents: Mapping[int, list[float]], pinned: set[str]
    ) -> Netlist:
        cells: list[Cell] = []
        for cell in netlist.cells:
            path = prefix + cell.name
            seen = extents.get(id(cell))
            if isinstance(cell, Scan):
                cell = cell.replace(body=self._formatted(cell.body, f"{path}/", extents, pinned))
            own = dict(self.by_cell.get(path, {}))
            output = own.pop("output", None)
            for part, setting in own.items():
                field = _FIELDS[cell.kind][part]
                cell = cell.replace(**{field: _rounded(getattr(cell, field), setting, f"the {part} of {path!r}")})
            if output is not None:
                format = _format(output, None if seen is None else (1 + HEADROOM) * np.array(seen), repr(path))
                if isinstance(cell, Input):
                    cell = cell.replace(format=format)
                else:
                    cells.append(Quantise(name=cell.name, inputs=[f"{cell.name}.full"], format=format))
                    cell = cell.replace(name=f"{cell.name}.full")
            if "weights" in own:
                pinned.add(prefix + cell.name)
            cells.append(cell)
        return netlist.replace(cells=cells)

    @property
    def has_bare_widths(self) -> bool:
        return any(type(parts.get("output")) is int for parts in self.by_cell.values())


def _named(netlist: Netlist, formats: Formats | PathLike | None) -> dict[str, dict[str, Any]]:
    if formats is None or isinstance(formats, Mapping):
        return _settings_by_cell(netlist, formats or {})
    entries = _read_formats(formats)
    try:
        return _settings_by_cell(netlist, entries)
    except InputError as error:
        raise InputError(f"{formats}: {error}") from None


def _at_precision(netlist: Netlist, precision: Precision) -> dict[str, dict[str, Any]]:
    """Every part that is not exact already."""
    if precision is None:
        return {}
    if isinstance(precision, str) and precision.strip().isdecimal():
        precision = int(precision)
    _format(precision, np.array([-1.0]), "--precision")
    settings = {}
    for path, cell in _by_path(netlist):
        is_exact = getattr(cell, "format", None) or getattr(cell, "function", None) in ("step", "sign")
        if cell.kind in _COMPUTING and not is_exact:
            settings[path] = dict.fromkeys(["output", *_FIELDS.get(cell.kind, ())], precision)
        elif cell.kind == "gate" and (dense(cell.weights) % 1).any():  # type: ignore[attr-defined]
            settings[path] = dict.fromkeys(_FIELDS["gate"], precision)
    return settings
