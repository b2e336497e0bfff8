"""The text of each module: its ports, then its logic in the order in which it was written."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from amaranth.hdl import Const, Fragment, Signal

from neurohw.hdl.printer.linking import UNUSED, link, local_names, reset_targets, visible_nets
from neurohw.hdl.printer.names import LINE_WIDTH, Namespace, comment_lines, identifier
from neurohw.hdl.printer.phrases import Phrases, bit_range, number, wrapped
from neurohw.hdl.printer.reading import Design, assignments_in
from neurohw.hdl.printer.words import (
    Array,
    Assignment,
    Choice,
    Clocked,
    Driver,
    Foreign,
    Net,
    Operation,
    Run,
    Statement,
    Unit,
    Word,
    literal,
    width_of,
)

_INDENT = "  "
_INDEX = "index"
_LONGEST_LOOP = 4096
"""Quartus gives up on a loop after 5,000 rounds."""


class OneFile:
    """Stands for Amaranth's platform, and collects the modules that a family's primitives add."""

    def __init__(self, module_prefix: str, is_chip: bool = False) -> None:
        self.is_chip = is_chip
        self.module_prefix = module_prefix
        self.files: dict[str, str] = {}

    def add_file(self, name: str, text: str) -> None:
        self.files[name] = text


def convert(design: Any, name: str, ports: Mapping[str, Signal], *, comment: str = "", for_chip: bool = False) -> str:
    """An elaboratable as the Verilog module `name`, under a `comment`, and then the modules within it.

    A port that the design drives is an output. `clk` and `rst` come first if it uses the domain `sync` and does not
    make that itself. An inner module is called `<name>__<its path>`, so that designs never share a name.
    With `for_chip` nothing has an initial value, and each ROM is a function.
    """
    platform = OneFile(name, for_chip)
    read = Design(Fragment.get(design, platform), name, ports)
    read.top.comment = comment
    link(read.top, read.ports)
    modules = _Modules(read, for_chip)
    texts = [modules.text(unit) for unit in read.top.with_descendants()]
    texts += [text for _, text in sorted(platform.files.items())]
    if len(texts) == 1:
        return texts[0]
    inner = "\n".join(texts[1:])
    waiver = "// One file holds all the modules.\n/* verilator lint_off DECLFILENAME */\n"
    return f"{texts[0]}\n{waiver}\n{inner}/* verilator lint_on DECLFILENAME */\n"


class _Modules:
    """What the modules of a design know of each other: their names, and those of their ports."""

    def __init__(self, design: Design, for_chip: bool) -> None:
        self.design = design
        self.for_chip = for_chip
        self.module_names: dict[Unit, str] = {}
        self.names: dict[Unit, dict[object, str]] = {}
        space = Namespace()
        for unit in design.top.with_descendants():
            if unit.parent is None:
                self.module_names[unit] = unit.name
                self.names[unit] = local_names(unit, design.ports, [unit.name, _INDEX])
                continue
            self.module_names[unit] = space.take(f"{self.module_names[unit.parent]}__{identifier(unit.name)}")
            self.names[unit] = local_names(unit, [], [self.names[unit.parent][id(unit)], _INDEX])

    def ports(self, unit: Unit) -> list[Net]:
        if unit.parent is None:
            return self.design.ports
        outer = {net: place for place, net in enumerate(self.design.ports)}
        inputs = sorted(unit.inputs, key=lambda net: (outer.get(net, len(outer)), net.serial))
        return [*inputs, *sorted(unit.outputs, key=lambda net: net.serial)]

    def text(self, unit: Unit) -> str:
        return "".join(f"{line}\n" for line in _ModuleText(self, unit).lines)


def _literal(value: Any) -> str:
    if isinstance(value, Const):
        return number(value.value % (1 << len(value)), len(value))
    return json.dumps(value) if isinstance(value, str) else str(value + 0)


def _attributes(attributes: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{key} = {_literal(value)}" for key, value in attributes.items())
    return f"(* {listed} *) " if listed else ""


def _filled(statements: Sequence[str], indent: str) -> Iterator[str]:
    """Short statements, the same number on each line."""
    longest = max(map(len, statements), default=0) + 1
    fitting = max((LINE_WIDTH - len(indent)) // longest, 1)
    count = 1 << fitting.bit_length() - 1
    for start in range(0, len(statements), count):
        yield indent + " ".join(statements[start : start + count])


def _listed(entries: Sequence[str], indent: str) -> list[str]:
    """The entries with commas between them, on as few lines as will hold them."""
    lines = [indent]
    for entry in entries:
        if lines[-1] != indent and len(lines[-1]) + len(entry) >= LINE_WIDTH:
            lines.append(indent)
        lines[-1] += f"{entry}, "
    return [*(line.rstrip() for line in lines[:-1]), lines[-1].removesuffix(", ")]


def _merged(statements: Sequence[Statement]) -> list[Statement]:
    """Neighbours under the same lone condition share one `if`."""
    merged: list[Statement] = []
    for condition, group in groupby(statements, key=_lone_condition):
        if condition is None:
            merged += group
        else:
            body = [inner for each in group if isinstance(each, Choice) for inner in each.branches[0][1]]
            merged.append(Choice([(condition, body)]))
    return merged


def _lone_condition(statement: Statement) -> Any:
    is_lone = isinstance(statement, Choice) and len(statement.branches) == 1
    return statement.branches[0][0] if is_lone else None  # type: ignore[union-attr]


def _inserted_reset(statement: Statement, registers: Sequence[Net]) -> Word | None:
    """The condition under which the statement does just what the reset does, as that of a `ResetInserter` does."""
    if not registers or not isinstance(statement, Choice) or len(statement.branches) > 1:
        return None
    condition, body = statement.branches[0]
    resets = [Assignment(net, 0, literal(net.initial or 0, net.width)) for net in registers]
    is_same = len(body) == len(resets) and all(each in resets for each in body)
    return condition if is_same else None


class _ModuleText:
    """The `lines` of one module. Each net is declared just before the first statement that uses it."""

    def __init__(self, modules: _Modules, unit: Unit) -> None:
        self._modules = modules
        self._unit = unit
        self._names = modules.names[unit]
        self._for_chip = modules.for_chip
        self._phrases = Phrases(self._name, has_functions=modules.for_chip)
        self._declared: set[object] = set()
        self.lines = comment_lines(unit.comment) if unit.comment else []
        self._write_header()
        for clocking, items in groupby(unit.items, key=lambda item: item[:2] if isinstance(item, Clocked) else None):
            if clocking:
                self._write_block(list(items))  # type: ignore[arg-type]
                continue
            for item in items:
                self._write_item(item)
        self._write_unused()
        while not self.lines[-1]:
            self.lines.pop()
        self.lines.append("endmodule")

    def _add(self, statement: str) -> None:
        self.lines += wrapped(_INDENT + statement)

    def _add_gap(self) -> None:
        if self.lines[-1] not in ("", ");"):
            self.lines.append("")

    def _add_comment(self, net: Net) -> None:
        if net.comment:
            self._add_gap()
            self.lines += comment_lines(net.comment, _INDENT)

    def _name(self, source: Net | Array | Operation) -> str:
        """The name of something that is about to be used, which is declared now if it has not been."""
        named = source.net if isinstance(source, Operation) else source
        if named not in self._declared:
            self._declared.add(named)
            if isinstance(source, Operation):
                assert source.net is not None
                self._add(f"{self._declaration(source.net)} = {self._phrases.operation(source)};")
            elif isinstance(source, Array):
                self._write_array(source)
            else:
                self._add(f"{self._declaration(source)};")
        return self._names[named]

    def _declaration(self, net: Net, direction: str = "") -> str:
        is_own = net.unit is self._unit
        kind = {Driver.REGISTER: "reg", Driver.CONSTANT: "localparam"}.get(net.driver, "wire") if is_own else "wire"
        parts = [direction, kind, "signed" if net.signed else "", bit_range(0, net.width) if net.width > 1 else ""]
        text = " ".join([*filter(None, parts), self._names[net]])
        has_value = kind == "localparam" or (kind == "reg" and not self._for_chip)
        if has_value and net.initial is not None:
            text += f" = {self._initial(net)}"
        return _attributes(net.attributes) + text if is_own else text

    @staticmethod
    def _initial(net: Net) -> str:
        initial = net.initial or 0
        return f"-{number(-initial, net.width)}" if initial < 0 else number(initial, net.width)

    def _write_header(self) -> None:
        unit = self._unit
        ports = self._modules.ports(unit)
        self._declared.update(ports)
        self.lines.append(f"module {self._modules.module_names[unit]} (")
        for net in ports:
            declaration = self._declaration(net, "input" if net in unit.inputs else "output")
            self.lines.append(f"{_INDENT}{declaration}{'' if net is ports[-1] else ','}")
        self.lines.append(");")

    def _write_item(self, item: Any) -> None:
        if isinstance(item, Assignment):
            self._write_wire(item)
        elif isinstance(item, Array):
            self._name(item)
        elif isinstance(item, Foreign):
            self._write_foreign(item)
        else:
            self._write_instance(item)

    def _write_wire(self, assignment: Assignment) -> None:
        net = assignment.target
        assert isinstance(net, Net)
        self._add_comment(net)
        value = self._phrases.value(assignment.value)
        left = f"assign {self._names[net]}" if net in self._declared else self._declaration(net)
        self._declared.add(net)
        self._add(f"{left} = {value};")

    def _write_instance(self, child: Unit) -> None:
        self._add_gap()
        inner = self._modules.names[child]
        connections = [f".{inner[net]}({self._name(net)})" for net in self._modules.ports(child)]
        self._add(f"{self._modules.module_names[child]} {self._names[id(child)]} (")
        self.lines += _listed(connections, 2 * _INDENT)
        self._add(");")
        self._add_gap()

    def _write_foreign(self, instance: Foreign) -> None:
        connections = [f".{port}({self._phrases.value(word)})" for port, word in instance.inputs.items()]
        connections += [f".{port}({self._name(net)})" for port, net in instance.outputs.items()]
        parameters = ", ".join(f".{key}({_literal(value)})" for key, value in instance.parameters.items())
        module = f"{instance.module} #({parameters})" if parameters else instance.module
        self._add(f"{module} {self._names[id(instance)]} ({', '.join(connections)});")

    def _write_block(self, items: Sequence[Clocked]) -> None:
        clock, reset, _ = items[0]
        statements = [statement for item in items for statement in item.statements]
        for assignment in assignments_in(statements):
            self._name(assignment.target)
        cleared = reset_targets(statements) if reset else []
        other_reset = _inserted_reset(statements[-1], cleared)
        body = list(self._statement_lines(statements[:-1] if other_reset else statements, 2 * _INDENT, set()))
        if reset and cleared:
            causes = [self._name(reset), *([self._phrases.term(other_reset)] if other_reset else [])]
            resets = [f"{3 * _INDENT}{self._names[net]} <= {self._initial(net)};" for net in cleared]
            body += self._branch_lines(f"if ({' | '.join(causes)})", resets, 2 * _INDENT)
        self.lines += self._branch_lines(f"always @(posedge {self._name(clock)})", body, _INDENT)

    @staticmethod
    def _branch_lines(opening: str, body: Sequence[str], indent: str) -> list[str]:
        """A body of one short assignment goes on the opening's line."""
        if len(body) == 1 and body[0].count(";") == 1:
            line = f"{indent}{opening} {body[0].lstrip()}"
            if len(line) <= LINE_WIDTH and not body[0].lstrip().startswith("if "):
                return [line]
        return [*wrapped(f"{indent}{opening} begin"), *body, f"{indent}end"]

    def _statement_lines(self, statements: Sequence[Statement], indent: str, commented: set[Net]) -> Iterator[str]:
        for statement in _merged(statements):
            if isinstance(statement, Choice):
                for place, (condition, body) in enumerate(statement.branches):
                    opening = "else" if condition is None else f"if ({self._phrases.value(condition)})"
                    opening = f"else {opening}" if place and condition is not None else opening
                    inner = list(self._statement_lines(body, indent + _INDENT, commented))
                    yield from self._branch_lines(opening, inner, indent)
                continue
            target = statement.target
            if isinstance(target, Net) and target.comment and target not in commented:
                commented.add(target)
                yield from comment_lines(target.comment, indent)
            left = self._phrases.entry(target, statement.address) if isinstance(target, Array) else self._name(target)
            width = width_of(statement.value)
            if width < target.width:
                left += bit_range(statement.start, width)
            yield from wrapped(f"{indent}{left} <= {self._phrases.value(statement.value)};")

    def _word_settings(self, array: Array) -> list[str]:
        name = self._names[array]
        return [f"{name}[{index}] = {word};" for index, word in enumerate(_hexadecimal_words(array))]

    def _write_array(self, array: Array) -> None:
        name = self._names[array]
        depth = len(array.contents)
        word_range = f"[{array.width - 1}:0]"
        self._add_gap()
        if self._for_chip and not array.is_written:
            self._write_function(array)
            return
        attributes = "" if self._for_chip else _attributes(array.attributes)
        self._add(f"{attributes}reg {word_range} {name} [0:{depth - 1}];")
        if self._for_chip:
            return
        if any(array.contents):
            self._add("initial begin")
            self.lines += _filled(self._word_settings(array), 2 * _INDENT)
            self._add("end")
            return
        self._add(f"initial begin : {name}__clear")
        self._add(f"{_INDENT}integer {_INDEX};")
        for start in range(0, depth, _LONGEST_LOOP):
            loop = f"for ({_INDEX} = {start}; {_INDEX} < {min(start + _LONGEST_LOOP, depth)}; {_INDEX} = {_INDEX} + 1)"
            self.lines.append(f"{2 * _INDENT}{loop} {name}[{_INDEX}] = {array.width}'h0;")
        self._add("end")

    def _write_function(self, array: Array) -> None:
        """A ROM that needs no initial values."""
        name = self._names[array]
        address_bits = max((len(array.contents) - 1).bit_length(), 1)
        cases = [f"{address_bits}'d{index}: {name} = {word};" for index, word in enumerate(_hexadecimal_words(array))]
        self._add(f"function [{array.width - 1}:0] {name}(input [{address_bits - 1}:0] {_INDEX});")
        self._add(f"{_INDENT}case ({_INDEX})")
        self.lines += _filled(cases, 3 * _INDENT)
        if len(cases) < 1 << address_bits:
            self._add(f"{2 * _INDENT}default: {name} = {array.width}'h0;")
        self._add(f"{_INDENT}endcase")
        self._add("endfunction")

    def _write_unused(self) -> None:
        unit = self._unit
        passed_on = {*unit.outputs, *(net for child in unit.children for net in child.inputs)}
        spare = []
        for net in visible_nets(unit):
            if net not in passed_on:
                bits = f"{unit.read.get(net, 0):0{net.width}b}"[::-1]
                spare += [Run(net, found.start(), len(found[0])) for found in re.finditer("0+", bits)]
        if spare:
            listed = ", ".join(self._phrases.term((run,)) for run in spare)
            self._add_gap()
            self._add("// Nothing else reads these bits, and synthesis drops them.")
            self._add(f"wire {UNUSED} = &{{1'b0, {listed}}};")


def _hexadecimal_words(array: Array) -> list[str]:
    digits = -(-array.width // 4)
    return [f"{array.width}'h{word % (1 << array.width):0{digits}x}" for word in array.contents]
