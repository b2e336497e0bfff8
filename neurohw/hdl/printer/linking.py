"""Settling what the text needs: a wire for each operation that cannot be written in place, ports, and names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from neurohw.hdl.printer.names import KEYWORDS, Namespace, identifier
from neurohw.hdl.printer.operations import COMPARISONS
from neurohw.hdl.printer.reading import assignments_in
from neurohw.hdl.printer.words import (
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
    cut,
)

UNUSED = "unused"
"""The wire that takes the bits which nothing reads. Lint tools know it by its name."""

_ROLES = {
    "+": "sum",
    "-": "difference",
    "*": "product",
    "&": "masked",
    "|": "merged",
    "^": "flipped",
    "<<": "shifted",
    ">>": "shifted",
    "?:": "choice",
    "[]": "entry",
}
_MOST_RUNS_TO_REPEAT = 3


class Place(Enum):
    WHOLE_VALUE = auto()
    """All that is assigned, where Verilog widens a product and keeps a shift signed."""
    OPERAND = auto()
    NAMED = auto()
    """A factor or an address, which tools widen in different ways unless it is plain wiring."""


class _Use(NamedTuple):
    run: Run
    place: Place
    purpose: str
    """The name of the signal that it helps to compute."""


class _Uses:
    """Finds which bits a module reads. Each operation is cut to the bits that are used, and gets a wire if it must."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._uses: dict[Operation, list[_Use]] = {}
        for item in unit.items:
            if isinstance(item, Assignment):
                self._note_statements([item])
            elif isinstance(item, Clocked):
                self._read_whole(item.clock)
                if item.reset and reset_targets(item.statements):
                    self._read_whole(item.reset)
                self._note_statements(item.statements)
            elif isinstance(item, Foreign):
                for word in item.inputs.values():
                    self._note(word, Place.OPERAND, item.name)
        for operation in reversed(unit.operations):
            if operation in self._uses:
                self._settle(operation, self._uses[operation])

    def _read_whole(self, net: Net) -> None:
        self._unit.read[net] = (1 << net.width) - 1

    def _note_statements(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if isinstance(statement, Choice):
                purpose = next((each.target.name for each in assignments_in([statement])), "condition")
                for condition, body in statement.branches:
                    self._note(condition or (), Place.OPERAND, purpose)
                    self._note_statements(body)
                continue
            place = Place.WHOLE_VALUE if len(statement.value) == 1 else Place.OPERAND
            self._note(statement.value, place, statement.target.name)
            self._note(statement.address, Place.NAMED, statement.target.name)

    def _note(self, word: Word, place: Place, purpose: str) -> None:
        read = self._unit.read
        for run in word:
            if isinstance(run.source, Net):
                read[run.source] = read.get(run.source, 0) | (1 << run.width) - 1 << run.start
            elif isinstance(run.source, Operation):
                self._uses.setdefault(run.source, []).append(_Use(run, place, purpose))

    def _settle(self, operation: Operation, uses: list[_Use]) -> None:
        _narrow(operation, max(use.run.start + use.run.width for use in uses))
        purpose = uses[0].purpose
        if not _fits_in_place(operation, uses):
            role = "test" if _is_test(operation) else _ROLES[operation.operator]
            net = Net(f"{purpose}_{role}", operation.width, driver=Driver.WIRE, unit=self._unit)
            operation.net = net
            self._unit.nets.append(net)
            self._note(tuple(use.run._replace(source=net) for use in uses), Place.OPERAND, purpose)
        if isinstance(operation.table, Net):
            self._read_whole(operation.table)
        for operand in operation.operands:
            self._note(operand, Place.NAMED if operation.operator in ("*", "[]") else Place.OPERAND, purpose)


def _is_test(operation: Operation) -> bool:
    is_reduction = len(operation.operands) == 1 and operation.operator in ("&", "|", "^")
    return is_reduction or operation.operator in COMPARISONS


def _narrow(operation: Operation, width: int) -> None:
    """Keep only the lowest bits, where those do not depend on higher ones."""
    if width == operation.width or operation.operator in (">>", "[]"):
        return
    kept_whole = {"?:": 0, "<<": 1}.get(operation.operator)
    operation.operands = [
        operand if place == kept_whole else cut(operand, 0, width) for place, operand in enumerate(operation.operands)
    ]
    operation.width = width


def _fits_in_place(operation: Operation, uses: Sequence[_Use]) -> bool:
    if any(use.run.width < operation.width or use.place is Place.NAMED for use in uses):
        return False
    if len(uses) > 1:
        runs = [run for operand in operation.operands for run in operand]
        is_small = len(runs) <= _MOST_RUNS_TO_REPEAT and not any(isinstance(run.source, Operation) for run in runs)
        return operation.width == 1 and is_small and operation.operator not in ("*", ">>", "[]")
    depends_on_context = operation.operator == "*" or (operation.operator == ">>" and operation.signed)
    return not depends_on_context or (uses[0].place is Place.WHOLE_VALUE and not uses[0].run.inverted)


def reset_targets(statements: Sequence[Statement]) -> list[Net]:
    """What the statements assign that also obeys the reset."""
    targets = dict.fromkeys(each.target for each in assignments_in(statements))
    return [target for target in targets if isinstance(target, Net) and target.resets]


def link(top: Unit, ports: Sequence[Net]) -> None:
    """Give every module its wires, and a port for each net that crosses its border."""
    for net in ports:
        (top.inputs if net.driver is Driver.OUTSIDE else top.outputs)[net] = None
        _route(net, top)
    for unit in top.with_descendants():
        _Uses(unit)
        for net in unit.read:
            if net.unit is not unit:
                _route(net, unit)


def _route(net: Net, reader: Unit) -> None:
    down = reader.lineage
    up = net.unit.lineage if net.unit else down[:1]
    for unit in up:
        if unit not in down:
            unit.outputs[net] = None
    for unit in down:
        if unit not in up:
            unit.inputs[net] = None


def visible_nets(unit: Unit) -> list[Net]:
    constants = [net for net in unit.read if net.driver is Driver.CONSTANT]
    from_children = [net for child in unit.children for net in child.outputs]
    return list(dict.fromkeys([*unit.inputs, *unit.outputs, *unit.nets, *from_children, *constants]))


def instance_name(name: str) -> str:
    return f"u_{identifier(name)}"


def local_names(unit: Unit, fixed: Sequence[Net], reserved: Sequence[str]) -> dict[object, str]:
    """The name of each net, memory and instance within a module. Nets that are `fixed` keep theirs."""
    names: dict[object, str] = {net: net.name for net in fixed}
    space = Namespace([*KEYWORDS, *reserved, *names.values(), UNUSED])
    for item in unit.items:
        if isinstance(item, Unit | Foreign):
            names[id(item)] = space.take(instance_name(item.name))
    for array in unit.arrays:
        names[array] = space.take(identifier(array.name))
    for net, wanted in _wanted_names(unit):
        if net not in names:
            names[net] = space.take(wanted)
    return names


def _wanted_names(unit: Unit) -> Iterator[tuple[Net, str]]:
    """A module's own nets choose first. One from elsewhere whose name is not unique here also names its module."""
    nets = visible_nets(unit)
    counts = Counter(net.name for net in nets)
    lineage = unit.lineage
    for net in sorted(nets, key=lambda net: (net.driver is not Driver.OUTSIDE, net.unit is not unit)):
        name = net.name
        if counts[name] > 1 and net.unit is not None and net.unit is not unit:
            origin = next((each for each in net.unit.lineage if each not in lineage), net.unit)
            name = f"{origin.name if origin.parent else 'outer'}_{name}"
        yield net, identifier(name)
