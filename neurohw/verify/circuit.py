"""Reading Verilog, through Yosys, into one flat list of word-level cells."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from neurohw.errors import InputError, MissingToolError
from neurohw.files import PathLike
from neurohw.progress import task
from neurohw.tools.run import INSTALL_FPGA, ToolError, work_folder
from neurohw.tools.yosys import full_yosys, initial_values_as_attributes, move_tables_to_files, run_yosys

Wire = int | str
"""One bit, as Yosys writes it: a number, or one of "0", "1", "x" and "z"."""

Sources = PathLike | Sequence[PathLike]
Modules = dict[str, Any]

_MAX_DEPTH = 100
_NEEDS_SLANG = re.compile(r"\b(package|struct|union|interface|import)\b")
"""Yosys's own front end refuses these, or misreads them, as with a signed member of a struct."""
_SLANG = (
    "read_slang -j 1 --single-unit -I . -D NEUROHW_NO_PRIMITIVES --ignore-timing --ignore-assertions "
    "--allow-use-before-declare --relax-enum-conversions --unroll-limit 1000000"
)
_AFTER_SLANG = "proc -noopt", "bmuxmap", "demuxmap", "bwmuxmap", "dffunmap"
_COLLECT_MEMORIES = "opt_expr -keepdc t:$meminit*", "memory_collect"


class RtlCell(NamedTuple):
    """A Yosys cell. `place` is its file and line, and `span` the source text that it stands for. A cell of an `if` or a
    `case` also has the place of that `statement`. `is_inner` is false for those of the top module."""

    kind: str
    parameters: Mapping[str, str]
    inputs: dict[str, list[Wire]]
    outputs: dict[str, list[Wire]]
    place: str
    span: str = ""
    statement: str = ""
    is_inner: bool = False

    @property
    def is_signed(self) -> bool:
        return bool(self.number("A_SIGNED") and ("B" not in self.inputs or self.number("B_SIGNED")))

    def number(self, parameter: str) -> int:
        return int(self.parameters.get(parameter, "0").replace("x", "0"), 2)


@dataclass(eq=False)
class FlatModule:
    """A module with its sub-modules dissolved. Their nets are named `instance.net`. Bit 0 comes first."""

    name: str
    inputs: dict[str, list[Wire]] = field(default_factory=dict)
    outputs: dict[str, list[Wire]] = field(default_factory=dict)
    nets: dict[str, list[Wire]] = field(default_factory=dict)
    parts: list[RtlCell] = field(default_factory=list)
    initial: dict[Wire, str] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    """Where each net is declared."""
    arrays: dict[str, str] = field(default_factory=dict)
    """The ports that are unpacked arrays, whose indices are `rising` or `falling`."""

    def name_of(self, wire: Wire) -> str:
        return next((name for name, wires in self.nets.items() if wire in wires), "an unnamed net")


class _Unelaborated(Exception):
    """An instance needs the `hierarchy` pass, which only the full Yosys has."""


def source_paths(sources: Sources) -> list[Path]:
    return [Path(each) for each in sources] if isinstance(sources, list | tuple) else [Path(str(sources))]


def copy_sources(sources: Sources, folder: Path) -> dict[str, Path]:
    """Copy the files into `folder` under names that are safe in any command, and return those names.

    Files that they name for `include` or `$readmemh`, beside or below them, come too.
    """
    copies = {}
    pending = []
    for index, path in enumerate(source_paths(sources)):
        name = f"neurohw_source{index}{'.sv' if path.suffix.lower() == '.sv' else '.v'}"
        try:
            text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
        if b"\0" in text:
            raise InputError(f"{path}: is not UTF-8 text. Give a Verilog file, saved as UTF-8.")
        (folder / name).write_bytes(text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n")
        copies[name] = path
        pending.append((path.parent, text))
    for home, text in pending:
        for quoted in re.findall(rb'"(\w[\w./-]{0,200})"', text):
            name = quoted.decode()
            if ".." not in name and (home / name).is_file() and not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                pending.append((home, Path(shutil.copyfile(home / name, folder / name)).read_bytes()))
    return copies


def with_real_names(text: str, copies: Mapping[str, Path]) -> str:
    return re.sub(r"neurohw_source\d+\.s?v", lambda match: str(copies.get(match[0], match[0])), text)


def read_command(name: str, folder: Path) -> str:
    """Ready a copied source for Yosys, and return the command that reads it."""
    verilog = initial_values_as_attributes((folder / name).read_text(encoding="latin-1"))
    (folder / name).write_text(move_tables_to_files(verilog, Path(name).stem, folder), "latin-1", newline="\n")
    return f"read_verilog -DNEUROHW_NO_PRIMITIVES {'-sv ' * name.endswith('.sv')}{name}"


def read_modules(commands: Sequence[str], folder: Path, copies: Mapping[str, Path], *, full: bool) -> Modules:
    """The modules that Yosys holds after `commands`. What it cannot read is the user's input error."""
    try:
        run_yosys([*commands, *_COLLECT_MEMORIES, "write_json modules.json"], folder, full=full)
    except ToolError as error:
        causes = [line for line in error.log.splitlines() if "ERROR" in line or ": error: " in line]
        if not causes:
            raise
        files = ", ".join(map(str, copies.values()))
        raise InputError(f"Yosys cannot read {files}: {with_real_names(causes[0], copies)}") from None
    return json.loads((folder / "modules.json").read_text(encoding="utf-8", errors="replace"))["modules"]


def read_verilog(sources: Sources, top: str | None = None) -> FlatModule:
    """The module `top` of one or more Verilog files; by default, the only one that no other instantiates."""
    return Design.read(sources, top).flatten()


@dataclass(eq=False)
class Design:
    """The modules of some files, as Yosys gives them."""

    modules: Modules
    top: str
    copies: Mapping[str, Path]
    _flat: FlatModule | None = None

    def flatten(self) -> FlatModule:
        self._flat = self._flat or flatten(self.modules, self.top, self.copies)
        return self._flat

    def within(self, wrapper: str, name: str) -> "Design":
        """With the Verilog module `wrapper`, called `name`, as the top."""
        with work_folder({"wrapper.v": wrapper}) as folder:
            modules = read_modules(["read_verilog wrapper.v", "proc -noopt"], folder, {}, full=False)
        return Design(self.modules | {name: modules[name]}, name, self.copies)

    @classmethod
    def read(cls, sources: Sources, top: str | None = None) -> "Design":
        with task("Reading the Verilog"), work_folder() as folder:
            copies = copy_sources(sources, folder)
            texts = [(folder / name).read_text(encoding="latin-1") for name in copies if name.endswith(".sv")]
            code = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", "\n".join(texts))
            if not (_NEEDS_SLANG.search(code) and _has_slang()):
                try:
                    return cls._read_natively(folder, copies, top)
                except InputError as error:
                    if not texts or "Yosys cannot read" not in str(error):
                        raise
                    if not _has_slang():
                        remedy = f"If that is valid SystemVerilog, install the slang front end with: {INSTALL_FPGA}"
                        raise InputError(f"{error}. {remedy}") from None
            copy_sources(sources, folder)  # Undoes what `read_command` did for the other front end.
            chosen = f" --top {top}" if top and re.fullmatch(r"\w+", top) else ""
            modules = read_modules([f"{_SLANG}{chosen} {' '.join(copies)}", *_AFTER_SLANG], folder, copies, full=True)
            design = cls(modules, choose_top(modules, top, copies), copies)
            _find_arrays(design.flatten(), code)
            return design

    @classmethod
    def _read_natively(cls, folder: Path, copies: Mapping[str, Path], top: str | None) -> "Design":
        read = [read_command(name, folder) for name in copies]
        modules = read_modules([*read, "proc -noopt"], folder, copies, full=False)
        design = cls(modules, choose_top(modules, top, copies), copies)
        try:
            design.flatten()
        except _Unelaborated as need:
            try:
                design.modules = read_modules([*read, "hierarchy", "proc -noopt"], folder, copies, full=True)
            except MissingToolError as error:
                raise MissingToolError(f"{need}, which takes the full Yosys, but {error}") from None
        return design


def _has_slang() -> bool:
    try:
        full_yosys()
    except MissingToolError:
        return False
    return True


def _find_arrays(module: FlatModule, code: str) -> None:
    """slang makes a vector of a port that is an unpacked array, so only the source tells which those are."""
    header = re.search(rf"\bmodule\s+{re.escape(module.name)}\b(?s:.*?)\)\s*;", code)
    for port in module.inputs | module.outputs:
        if header and (found := re.search(rf"\b{re.escape(port)}\s*\[([^]]*)\]\s*[,)]", header[0])):
            is_falling = re.search(r":\s*[01]\s*$", found[1]) and not re.match(r"\s*0\s*:", found[1])
            module.arrays[port] = "falling" if is_falling else "rising"


def choose_top(modules: Modules, top: str | None, copies: Mapping[str, Path]) -> str:
    used = {cell["type"] for module in modules.values() for cell in module["cells"].values()}
    roots = [name for name in modules if name not in used and not name.startswith("$")]
    if top in modules or (top is None and len(roots) == 1):
        return top or roots[0]
    files = ", ".join(map(str, copies.values()))
    if not modules:
        raise InputError(f"{files}: holds no module. Give a Verilog file.")
    wanted = "no single top module" if top is None else f"no module {top!r}"
    raise InputError(f"{files}: holds {wanted}. Name one of {', '.join(roots or modules)}.")


def flatten(modules: Modules, top: str, copies: Mapping[str, Path]) -> FlatModule:
    return _Flattener(modules, copies).flatten(top)


class _Flattener:
    def __init__(self, modules: Modules, copies: Mapping[str, Path]) -> None:
        self.modules, self.copies = modules, copies
        self.fresh: Iterator[int] = count(1 << 32)
        self.driver_of: dict[Wire, Wire] = {}
        self.files = {name: str(path) for name, path in copies.items()}

    def flatten(self, top: str) -> FlatModule:
        circuit = self.circuit = FlatModule(top)
        for name, port in self.modules[top]["ports"].items():
            if port["direction"] == "inout":
                raise InputError(f"the port {name} of {top} is an inout. Split it into an input and an output.")
            (circuit.inputs if port["direction"] == "input" else circuit.outputs)[name] = port["bits"]
        self._add_module(self.modules[top], "", list, 0)
        self._check_drivers()
        if self.driver_of:
            for table in (circuit.outputs, circuit.nets, *(part.inputs for part in circuit.parts)):
                table.update({name: list(map(self._follow, wires)) for name, wires in table.items()})
            circuit.initial = {self._follow(wire): value for wire, value in circuit.initial.items()}
        return circuit

    def _follow(self, wire: Wire) -> Wire:
        for _ in range(len(self.driver_of) + 1):
            if wire not in self.driver_of:
                return wire
            wire = self.driver_of[wire]
        return "z"

    def _check_drivers(self) -> None:
        circuit = self.circuit
        driven: set[Wire] = {"0", "1", *self.driver_of}
        for table in (circuit.inputs, *(part.outputs for part in circuit.parts)):
            for wires in table.values():
                if not driven.isdisjoint(wires):
                    raise self._driven_twice(next(wire for wire in wires if wire in driven))
                driven.update(wires)

    def _driven_twice(self, wire: Wire) -> InputError:
        return InputError(f"{self.circuit.name_of(wire)} in {self.circuit.name} has two drivers. Keep one of them.")

    def _place(self, span: str) -> str:
        file, _, position = span.partition(":")
        return file and f"{self.files.get(file, file)}:{position.partition('.')[0]}"

    def _add_module(self, module: Any, prefix: str, rename: Any, depth: int) -> None:
        for name, net in module["netnames"].items():
            if not net["hide_name"]:
                self.circuit.nets[prefix + name] = rename(net["bits"])
                self.circuit.places[prefix + name] = self._place(net["attributes"].get("src", "")) or self.circuit.name
            if "init" in net["attributes"]:
                values = zip(rename(net["bits"]), reversed(net["attributes"]["init"]), strict=False)
                self.circuit.initial.update(pair for pair in values if pair[1] in "01")
        for name, cell in module["cells"].items():
            span = cell["attributes"].get("src", "")
            place = self._place(span) or prefix + name
            wires = {port: rename(bits) for port, bits in cell["connections"].items()}
            if cell["type"].startswith("$") and cell["type"] not in self.modules:
                directions = cell.get("port_directions", {})
                outputs = {port: wires.pop(port) for port in list(wires) if directions.get(port) == "output"}
                statement = self._place(span.rpartition("|")[2]) or place
                self.circuit.parts.append(
                    RtlCell(cell["type"], cell["parameters"], wires, outputs, place, span, statement, depth > 0)
                )
            else:
                self._add_instance(cell, wires, f"{prefix}{name}.", place, depth + 1)

    def _add_instance(self, cell: Any, wires: dict[str, list[Wire]], prefix: str, place: str, depth: int) -> None:
        module = self.modules.get(cell["type"])
        if module is None or "blackbox" in module["attributes"]:
            raise InputError(f"{place}: the module {cell['type']} has no definition. Give the file that holds it too.")
        if cell["parameters"] or depth > _MAX_DEPTH:
            raise _Unelaborated(f"{place}: {cell['type']} is given parameters")
        ports = module["ports"]
        positions = {f"${index + 1}": name for index, name in enumerate(ports)}
        renamed: dict[Wire, Wire] = {value: value for value in "01xz"}
        results = []
        for name, outer in wires.items():
            port = ports.get(positions.get(name, name))
            if port is None or port["direction"] == "inout":
                raise InputError(f"{place}: {cell['type']} has no input or output {name}. Connect only those.")
            if (
                outer
                and len(outer) != len(port["bits"])
                and (port["direction"] == "output" or len(outer) < len(port["bits"]))
            ):
                raise _Unelaborated(f"{place}: the port {name} of {cell['type']} is connected at another width")
            if port["direction"] == "input":
                renamed.update(zip(port["bits"], outer, strict=False))
            else:
                results.append((outer, port["bits"]))

        def rename(bits: list[Wire]) -> list[Wire]:
            return [renamed[bit] if bit in renamed else renamed.setdefault(bit, next(self.fresh)) for bit in bits]

        for outer, inner in results:
            for wire, driver in zip(outer, rename(inner), strict=False):
                if wire in self.driver_of or wire in ("0", "1"):
                    raise self._driven_twice(wire)
                self.driver_of[wire] = driver
        self._add_module(module, prefix, rename, depth)
