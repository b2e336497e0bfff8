"""An elaborated Amaranth design as modules, each with its statements in the order in which they were written."""

from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from heapq import merge
from operator import itemgetter
from typing import Any

from amaranth.hdl import ClockDomain, ClockSignal, Fragment, Instance, MemoryInstance, Module, Shape, Signal, _ast

from neurohw.hdl.printer.expressions import Expressions
from neurohw.hdl.printer.operations import FALSE, TRUE, Operations
from neurohw.hdl.printer.words import (
    Array,
    Assignment,
    Choice,
    Clocked,
    Driver,
    Foreign,
    Net,
    Operation,
    Statement,
    Unit,
    Word,
    cut,
    joined,
    literal,
    whole,
    width_of,
)

_NAMELESS = "", "$signal"

Timed = tuple[int, Any]
"""An item of a module, after the serial number of the newest signal that it or an earlier one of its kind uses.

Amaranth keeps the statements of each domain apart. Merging them by this number restores the author's order.
"""


def _assignments(statements: Sequence[Any]) -> Iterator[Any]:
    for statement in statements:
        if isinstance(statement, _ast.Switch):
            for _, inner, _ in statement.cases:
                yield from _assignments(inner)
        elif isinstance(statement, _ast.Assign):
            yield statement
        else:
            raise NotImplementedError(f"{statement!r} cannot be written as Verilog")


def _places(target: Any) -> list[tuple[Signal, int, int]]:
    """The signals that an assignment's left side stands for, lowest first, each with a start and a stop."""
    if isinstance(target, Signal):
        return [(target, 0, len(target))]
    if isinstance(target, _ast.Concat):
        return [place for part in target.parts for place in _places(part)]
    if isinstance(target, _ast.Operator):
        return _places(target.operands[0])
    if not isinstance(target, _ast.Slice):
        raise NotImplementedError(f"an assignment to {target!r} cannot be written as Verilog. Use a Switch")
    places = []
    position = 0
    for signal, start, stop in _places(target.value):
        low = max(start, start + target.start - position)
        high = min(stop, start + target.stop - position)
        if low < high:
            places.append((signal, low, high))
        position += stop - start
    return places


def _fragments(fragment: Any) -> Iterator[Any]:
    yield fragment
    for inner, _, _ in fragment.subfragments:
        yield from _fragments(inner)


class Design:
    """The `top` module of an elaborated design, and the net of each of its `ports`.

    A design that does not make the domain `sync` gets `clk` and
    `rst` as its first ports, if it uses them.
    """

    def __init__(self, fragment: Fragment, name: str, ports: Mapping[str, Signal]) -> None:
        self._nets: dict[int, Net] = {}
        self.assignment_counts: Counter[int] = Counter()
        """By the `id` of each signal that the design drives."""
        self._domains: dict[str, ClockDomain] = {}
        self._outer_domain: ClockDomain | None = None
        self.state_names: dict[Net, Mapping[int, str]] = {}
        for each in _fragments(fragment):
            self._survey(each)
        for port, signal in ports.items():
            net = self.net(signal)
            net.name = port
            if id(signal) not in self.assignment_counts:
                net.driver = Driver.OUTSIDE
        self.aliases = self._find_aliases(fragment, {id(signal) for signal in ports.values()})
        """By the `id` of a signal that is written as its expression, that expression."""
        self.top = Unit(name, None, "")
        _UnitReader(self, self.top, fragment).read()
        clocking: list[Signal] = [self._outer_domain.clk, self._outer_domain.rst] if self._outer_domain else []
        self.ports = [self.net(signal) for signal in (*clocking, *ports.values())]

    def _survey(self, fragment: Any) -> None:
        self._domains.update(fragment.domains)
        targets = [each.lhs for own in fragment.statements.values() for each in _assignments(own)]
        if isinstance(fragment, Instance):
            targets += [value for value, direction in fragment.ports.values() if direction == "o"]
        elif isinstance(fragment, MemoryInstance):
            targets += [port._data for port in fragment._read_ports]
        self.assignment_counts.update(id(signal) for target in targets for signal, _, _ in _places(target))
        for machine in fragment.generated.values():
            self.state_names[self.net(machine._data["signal"])] = machine.decoding

    def _find_aliases(self, top: Any, ports: set[int]) -> dict[int, Any]:
        """A signal with no name, or one that only stands for an input of a memory, needs no wire."""
        memory_inputs = set()
        for memory in _fragments(top):
            if isinstance(memory, MemoryInstance):
                memory_inputs |= {id(each) for port in memory._read_ports for each in (port._addr, port._en)}
                for port in memory._write_ports:
                    memory_inputs |= {id(port._addr), id(port._en), id(port._data)}
        aliases = {}
        for statement in (each for fragment in _fragments(top) for each in fragment.statements.get("comb", ())):
            target = getattr(statement, "lhs", None)
            if not isinstance(target, Signal) or self.assignment_counts[id(target)] > 1 or id(target) in ports:
                continue
            if id(target) in memory_inputs or target.name in _NAMELESS:
                aliases[id(target)] = statement.rhs
        return aliases

    def net(self, signal: Signal) -> Net:
        if id(signal) not in self._nets:
            attributes = dict(signal.attrs)
            self._nets[id(signal)] = Net(
                name="value" if signal.name in _NAMELESS else signal.name,
                width=len(signal),
                signed=signal.shape().signed,
                initial=signal.init,
                resets=not signal.reset_less,
                comment=attributes.pop("comment", ""),
                attributes=attributes,
                serial=signal.duid,
            )
        return self._nets[id(signal)]

    def domain(self, name: str) -> ClockDomain:
        if name == "sync" and name not in self._domains:
            self._outer_domain = self._domains[name] = ClockDomain(name)
            for signal in (self._outer_domain.clk, self._outer_domain.rst):
                self.net(signal).driver = Driver.OUTSIDE
        domain = self._domains[name]
        if domain.async_reset or domain.clk_edge != "pos":
            raise NotImplementedError(f"the domain {name} needs a rising edge and a synchronous reset")
        return domain


class _UnitReader:
    def __init__(self, design: Design, unit: Unit, fragment: Any) -> None:
        self.design = design
        self.unit = unit
        self.fragment = fragment
        self.operations = Operations(unit)
        self.expressions = Expressions(self.operations, self._read_signal)
        self._newest = 0
        self._wire_times: dict[Net, int] = {}
        self._arrays: dict[int, Array] = {}
        self._nameless_reads: dict[int, tuple[Array, Any]] = {}
        """By the `id` of a combinational port's data that has no name, the memory and the address that it reads."""
        self._latest_wire = 0
        """The time of the last wire that the present statement reads."""

    def read(self) -> int:
        """Fill the unit, and return the time of its first item."""
        self._find_arrays()
        kinds = [self._wires()]
        kinds += [self._registers(domain) for domain in self.fragment.statements if domain != "comb"]
        kinds.append(self._parts())
        timed = list(merge(*kinds, key=itemgetter(0)))
        self.unit.items = [item for _, item in timed]
        return timed[0][0] if timed else 0

    def _find_arrays(self) -> None:
        for memory, name, _ in self.fragment.subfragments:
            if not isinstance(memory, MemoryInstance):
                continue
            width = Shape.cast(memory._data.shape).width
            array = Array(name or "memory", width, memory._data.init._raw, memory._attrs, bool(memory._write_ports))
            self._arrays[id(memory)] = array
            self.unit.arrays.append(array)
            for port in memory._read_ports:
                if port._domain == "comb" and port._data.name in _NAMELESS:
                    self._nameless_reads[id(port._data)] = array, port._addr

    def _read_signal(self, signal: Any) -> Word:
        if not isinstance(signal, Signal):
            domain = self.design.domain(signal.domain)
            own = domain.clk if isinstance(signal, ClockSignal) else domain.rst
            return FALSE if own is None else self._net_or_constant(own)
        if id(signal) in self._nameless_reads:
            array, address = self._nameless_reads[id(signal)]
            return self.operations.make("[]", [self._word(address)], array.width, table=array)
        if id(signal) in self.design.aliases:
            return self.expressions.number(self.design.aliases[id(signal)]).at(len(signal))
        self._newest = max(self._newest, signal.duid)
        self._latest_wire = max(self._latest_wire, self._wire_times.get(self.design.net(signal), 0))
        return self._net_or_constant(signal)

    def _net_or_constant(self, signal: Signal) -> Word:
        net = self.design.net(signal)
        is_driven = id(signal) in self.design.assignment_counts or net.driver is Driver.OUTSIDE
        return whole(net) if is_driven else literal(signal.init, len(signal))

    def _word(self, value: Any) -> Word:
        return self.expressions.number(value).word

    def _claim(self, signal: Signal, driver: Driver) -> Net:
        self._newest = max(self._newest, signal.duid)
        net = self.design.net(signal)
        if net.unit is None:
            net.unit = self.unit
            net.driver = driver
            self.unit.nets.append(net)
        elif net.unit is not self.unit or net.driver is not driver:
            raise ValueError(f"the signal {net.name} is driven from two modules or domains. Give each its own signal")
        return net

    def _statements(self, statements: Sequence[Any], driver: Driver) -> list[Statement]:
        read: list[Statement] = []
        for statement in statements:
            is_switch = isinstance(statement, _ast.Switch)
            read += self._choice(statement, driver) if is_switch else self._assignment(statement, driver)
        return read

    def _assignment(self, statement: Any, driver: Driver) -> Iterator[Assignment]:
        value = self.expressions.number(statement.rhs).at(len(statement.lhs))
        position = 0
        for signal, start, stop in _places(statement.lhs):
            if start < stop:
                net = self._claim(signal, driver)
                yield Assignment(net, start, self._as_state(net, cut(value, position, position + stop - start)))
            position += stop - start

    def _as_state(self, net: Net, value: Word) -> Word:
        """The name of a constant that is a state of `net`'s machine."""
        code = value[0].source
        names = self.design.state_names.get(net, {})
        if not isinstance(code, int) or code not in names:
            return value
        return whole(self.operations.constant(str(names[code]).upper(), code, net.width))

    def _choice(self, switch: Any, driver: Driver) -> list[Statement]:
        test = self._word(switch.test)
        machine = self.design.net(switch.test) if isinstance(switch.test, Signal) else None
        branches: list[tuple[Word | None, list[Statement]]] = []
        for patterns, statements, _ in switch.cases:
            if machine in self.design.state_names:
                state = self._as_state(machine, literal(int(patterns[0], 2), machine.width)) if test else ()
                condition = self.operations.compare("==", test, state, False)
            else:
                condition = self.expressions.matches(test, patterns)
            body = self._statements(statements, driver)
            is_open = not branches or branches[-1][0] is not None
            if is_open and condition != FALSE:
                branches.append((None if condition == TRUE else condition, body))
        while branches and not branches[-1][1]:
            branches.pop()
        if not branches:
            return []
        return branches[0][1] if branches[0][0] is None else [Choice(branches)]

    def _wires(self) -> list[Timed]:
        """One continuous assignment for each net: some simulators do not run an `always @*` at time zero."""
        self._newest = 0
        values: dict[Net, Word] = {}
        for statement in self.fragment.statements.get("comb", ()):
            if id(getattr(statement, "lhs", None)) in self.design.aliases:
                continue
            changed: dict[Net, Word] = {}
            self._run(self._statements([statement], Driver.WIRE), ChainMap(changed, values))
            values.update(changed)
            self._wire_times.update(dict.fromkeys(changed, self._newest))
        # A wire that is set only under a condition that never holds.
        for net in self.unit.nets:
            values.setdefault(net, literal(net.initial or 0, net.width))
        timed = [(self._wire_times.get(net, 0), Assignment(net, 0, value)) for net, value in values.items()]
        return sorted(timed, key=itemgetter(0))

    def _run(self, statements: Sequence[Statement], values: MutableMapping[Net, Word]) -> None:
        """Carry out combinational statements on the `values` of the nets."""

        def present(net: Net) -> Word:
            return values.get(net) or literal(net.initial or 0, net.width)

        for statement in statements:
            if isinstance(statement, Assignment):
                net = statement.target
                assert isinstance(net, Net)
                below = cut(present(net), 0, statement.start)
                above = cut(present(net), statement.start + width_of(statement.value), net.width)
                values[net] = joined((*below, *statement.value, *above))
                continue
            outcomes: list[dict[Net, Word]] = [{} for _ in statement.branches]
            for (_, body), outcome in zip(statement.branches, outcomes, strict=True):
                self._run(body, ChainMap(outcome, values))
            for net in dict.fromkeys(net for outcome in outcomes for net in outcome):
                value = present(net)
                for (condition, _), outcome in zip(reversed(statement.branches), reversed(outcomes), strict=True):
                    own = outcome.get(net, present(net))
                    value = own if condition is None else self.operations.choose_by_gates(condition, own, value)
                values[net] = value

    def _clocked(self, domain_name: str, statements: list[Statement]) -> Clocked:
        domain = self.design.domain(domain_name)
        reset = None if domain.rst is None or not self._is_net(domain.rst) else self.design.net(domain.rst)
        return Clocked(self.design.net(domain.clk), reset, statements)

    def _is_net(self, signal: Signal) -> bool:
        return self._net_or_constant(signal)[0].source is self.design.net(signal)

    def _registers(self, domain: str) -> list[Timed]:
        self._newest = 0
        statements = self.fragment.statements[domain]
        timed = []
        for statement in statements:
            self._latest_wire = 0
            read = [_with_enable(each) for each in self._statements([statement], Driver.REGISTER)]
            timed.append((max(self._newest, self._latest_wire), read))
        targets = [signal for each in _assignments(statements) for signal, _, _ in _places(each.lhs)]
        assigned = {each.target for _, read in timed for each in assignments_in(read)}
        for net in dict.fromkeys(self.design.net(signal) for signal in targets if len(signal)):
            # It is set only under a condition that never holds.
            if net not in assigned:
                timed.append((self._newest, [Assignment(net, 0, literal(net.initial or 0, net.width))]))
        # The last assignment to a register wins, which holds only within one block.
        if any(self.design.assignment_counts[id(signal)] > 1 for signal in targets):
            timed = [(max(time for time, _ in timed), [each for _, read in timed for each in read])]
        return [(time, self._clocked(domain, read)) for time, read in sorted(timed, key=itemgetter(0)) if read]

    def _parts(self) -> list[Timed]:
        """Memories, instances and inner modules."""
        timed: list[Timed] = []
        self._newest = 0
        for inner, name, _ in self.fragment.subfragments:
            if isinstance(inner, MemoryInstance):
                items = self._memory(inner)
            elif isinstance(inner, Instance):
                items = self._instance(inner, name or inner.type)
            else:
                items = self._inner_unit(inner, name)
            timed += [(self._newest, item) for item in items]
        return timed

    def _inner_unit(self, fragment: Any, name: str | None) -> list[Any]:
        origins: Sequence[Any] = fragment.origins or [fragment]
        comments = (each.comment for each in origins if not isinstance(each, Module) and hasattr(each, "comment"))
        unit = Unit(name or type(origins[0]).__name__.lower(), self.unit, next(comments, ""))
        self._newest = max(self._newest, _UnitReader(self.design, unit, fragment).read())
        return [unit] if unit.items else []

    def _instance(self, instance: Any, name: str) -> list[Any]:
        inputs = {}
        outputs = {}
        for port, (value, direction) in instance.ports.items():
            if direction == "i":
                inputs[port] = self._word(value)
            elif direction == "o" and isinstance(value, Signal):
                outputs[port] = self._claim(value, Driver.INSTANCE)
            else:
                raise NotImplementedError(f"the port {port} of {instance.type} must be an input, or drive one signal")
        return [Foreign(instance.type, name, instance.parameters, inputs, outputs)]

    def _memory(self, memory: Any) -> list[Any]:
        array = self._arrays[id(memory)]
        wires = []
        clocked: dict[str, list[Statement]] = {}
        writes = [list(self._writes(port)) for port in memory._write_ports]
        for port, own in zip(memory._write_ports, writes, strict=True):
            for enable, start, value in own:
                write = Assignment(array, start, value, self._word(port._addr))
                clocked.setdefault(port._domain, []).extend(_under(enable, [write]))
        for port in memory._read_ports:
            if id(port._data) in self._nameless_reads:
                continue
            is_clocked = port._domain != "comb"
            data = self._claim(port._data, Driver.REGISTER if is_clocked else Driver.WIRE)
            if data.name.endswith("__data"):
                data.name = f"{array.name}_word"
            address = self._word(port._addr)
            read = Assignment(data, 0, self.operations.make("[]", [address], array.width, table=array))
            if not is_clocked:
                wires.append(read)
                continue
            # The output register of a block RAM has neither an initial value nor a reset.
            data.resets = False
            data.initial = None
            body: list[Statement] = [read]
            for index in port._transparent_for:
                is_same = self.operations.compare("==", address, self._word(memory._write_ports[index]._addr), False)
                for enable, start, value in writes[index]:
                    body += _under(self.operations.binary("&", enable, is_same), [Assignment(data, start, value)])
            clocked.setdefault(port._domain, []).extend(_under(self._word(port._en), body))
        # A memory that is only read in place is declared where it is.
        declared = [array] if wires or clocked else []
        return [*declared, *wires, *(self._clocked(domain, statements) for domain, statements in clocked.items())]

    def _writes(self, port: Any) -> Iterator[tuple[Word, int, Word]]:
        """The enable, the first bit and the value of each part of a word that can be written alone."""
        enables = self._word(port._en)
        data = self._word(port._data)
        step = port._granularity
        for place in range(width_of(enables)):
            yield cut(enables, place, place + 1), place * step, cut(data, place * step, (place + 1) * step)


def _under(condition: Word, statements: list[Statement]) -> list[Statement]:
    return statements if condition == TRUE else [Choice([(condition, statements)])]


def _with_enable(statement: Statement) -> Statement:
    """`r <= c ? v : r` as `if (c) r <= v`."""
    if isinstance(statement, Choice) or len(statement.value) > 1:
        return statement
    source, start, width, is_inverted = statement.value[0]
    if not isinstance(source, Operation) or source.operator != "?:" or start or is_inverted or statement.start:
        return statement
    condition, if_true, if_false = source.operands
    assert isinstance(statement.target, Net)
    if cut(if_false, 0, width) != whole(statement.target):
        return statement
    return Choice([(condition, [statement._replace(value=cut(if_true, 0, width))])])


def assignments_in(statements: Sequence[Statement]) -> Iterator[Assignment]:
    for statement in statements:
        if isinstance(statement, Assignment):
            yield statement
        else:
            for _, body in statement.branches:
                yield from assignments_in(body)
