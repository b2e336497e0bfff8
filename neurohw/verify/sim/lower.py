"""From a circuit to a word graph with registers and memories. Only what the outputs depend on is kept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from neurohw.errors import InputError
from neurohw.netlist.values import Array
from neurohw.verify.rtl.constants import to_int
from neurohw.verify.rtl.flat import FLIP_FLOPS, FlatModule, RtlCell, UnsupportedConstruct, Wire
from neurohw.verify.rtl.hazards import defects_behind
from neurohw.verify.sim.operators import BITWISE, compute
from neurohw.verify.sim.words import WORD, Bits, WordNode, WordOp, Words, chunks, constant_bits, extend

_LUT_INPUTS = 4


class LoweredRegister(NamedTuple):
    """The node that holds it, the node that it takes at a clock edge, and which bits power up as what."""

    node: int
    following: int
    known: int
    initial: int


class LoweredMemory(NamedTuple):
    """At most one word wide. Each write is the nodes of its address, its data and its bit mask."""

    width: int
    known: Array
    initial: Array
    writes: list[tuple[int, int, int]]


@dataclass(eq=False)
class Logic:
    """A circuit with one clock. Ports and watched nets are lists of nodes, `WORD` bits to each."""

    name: str
    nodes: list[WordNode]
    clock: str | None = None
    widths: dict[str, int] = field(default_factory=dict)
    inputs: dict[str, list[int]] = field(default_factory=dict)
    outputs: dict[str, list[int]] = field(default_factory=dict)
    registers: list[LoweredRegister] = field(default_factory=list)
    memories: list[LoweredMemory] = field(default_factory=list)
    bit_of: dict[Wire, int] = field(default_factory=lambda: {"0": 0, "1": 1})
    """The wires that were kept, each with its bit in the word graph."""

    @property
    def has_unknowns(self) -> bool:
        """Whether some value may be an x."""
        held = len(self.registers) + sum(map(len, self.inputs.values()))
        return sum(node.op == WordOp.SOURCE for node in self.nodes) > held or bool(self.memories)


@lru_cache(maxsize=4)
def lower(circuit: FlatModule, watch: tuple[str, ...] = ()) -> Logic:
    """The logic behind the circuit's outputs and the nets in `watch`."""
    for name in watch:
        if name not in circuit.nets:
            raise InputError(f"{circuit.name} has no net {name!r}. Write a sub-module's net as instance.net.")
    # A watched net may be a probe for coverage, which decides nothing.
    for defect in defects_behind(circuit, [wire for wires in circuit.outputs.values() for wire in wires]):
        raise defect
    return _WordLowering(circuit, circuit.outputs | {name: circuit.nets[name] for name in watch}).run()


def _read_ports(memory: RtlCell) -> Iterator[RtlCell]:
    """A part for each read port, as one port's address may come from another's data."""
    width = memory.number("WIDTH")
    address_width = memory.number("ABITS")
    for port in range(memory.number("RD_PORTS")):
        address = memory.inputs["RD_ADDR"][port * address_width : (port + 1) * address_width]
        data = memory.outputs["RD_DATA"][port * width : (port + 1) * width]
        yield memory._replace(inputs=memory.inputs | {"RD_ADDR": address}, outputs={"Y": data})


def _as_lut(part: RtlCell, used: set[Wire]) -> RtlCell:
    """A core writes a LUT as the lowest bit of a shifted constant. As a LUT its inputs need not be gathered."""
    if part.kind != "$shr" or len(part.inputs["B"]) > _LUT_INPUTS or not used.isdisjoint(part.outputs["Y"][1:]):
        return part
    table = to_int(part.inputs["A"][: 1 << len(part.inputs["B"])])
    if table is None or part.number("A_SIGNED"):
        return part
    return RtlCell("$lut", {"LUT": f"{table:b}"}, {"A": part.inputs["B"]}, {"Y": part.outputs["Y"][:1]}, part.place)


def _single_bits(part: RtlCell) -> Iterator[RtlCell]:
    """A bitwise part, one bit at a time."""
    for index, wire in enumerate(part.outputs["Y"]):
        inputs = {
            port: wires if port == "S" else wires[index : index + 1] or (wires[-1:] if part.is_signed else ["0"])
            for port, wires in part.inputs.items()
        }
        yield part._replace(inputs=inputs, outputs={"Y": [wire]})


def _followed_at_once(part: RtlCell) -> list[list[Wire]]:
    if part.kind in FLIP_FLOPS:
        return [wires for port, wires in part.inputs.items() if port not in ("CLK", "D")]
    return [part.inputs["RD_ADDR"]] if part.kind == "$mem_v2" else list(part.inputs.values())


class _WordLowering:
    def __init__(self, circuit: FlatModule, wanted: dict[str, list[Wire]]) -> None:
        self.circuit = circuit
        self.wanted = wanted
        self.words = Words()
        self.logic = Logic(circuit.name, self.words.nodes)
        self.bit_of = self.logic.bit_of
        self.driver: dict[Wire, RtlCell] = {}
        self.at_clock_edge: list[Callable[[], None]] = []
        self.banks: dict[int, list[int]] = {}
        self.input_of: dict[int, str] = {}
        used = set().union(*wanted.values(), *(wires for part in circuit.parts for wires in part.inputs.values()))
        for part in circuit.parts:
            for each in _read_ports(part) if part.kind == "$mem_v2" else [_as_lut(part, used)]:
                self._note_driver(each)

    def _note_driver(self, part: RtlCell) -> None:
        for wires in part.outputs.values():
            self.driver.update(dict.fromkeys(wires, part))

    def run(self) -> Logic:
        logic = self.logic
        wanted = self.wanted
        for name, wires in self.circuit.inputs.items():
            logic.inputs[name], bits = self._sources(len(wires))
            self.bit_of.update(zip(wires, bits, strict=True))
            self.input_of.update(dict.fromkeys(bits, name))
        logic.outputs = {
            name: list(map(self.words.word, chunks(self._signal(wires)))) for name, wires in wanted.items()
        }
        logic.widths = {name: len(wires) for name, wires in (self.circuit.inputs | wanted).items()}
        # Each of these may reach further registers, and so lengthen the list.
        for connect in self.at_clock_edge:
            connect()
        return logic

    def _sources(self, width: int) -> tuple[list[int], Bits]:
        nodes = [self.words.source(min(WORD, width - start)) for start in range(0, width, WORD)]
        return nodes, [bit for node in nodes for bit in self.words.bits(node)]

    def _unknown(self, width: int) -> Bits:
        return self._sources(width)[1]

    def _known_bits(self, wires: Sequence[Wire]) -> Bits:
        """The bits of wires whose drivers are lowered. An x, a z or an undriven wire may have any value."""
        try:
            return list(map(self.bit_of.__getitem__, wires))
        except KeyError:
            return [
                self.bit_of.get(wire, any_bit) for wire, any_bit in zip(wires, self._unknown(len(wires)), strict=True)
            ]

    def _waiting(self, signals: Sequence[Sequence[Wire]]) -> Iterator[Wire]:
        return (wire for wires in signals for wire in wires if wire not in self.bit_of and wire in self.driver)

    def _signal(self, wires: Sequence[Wire]) -> Bits:
        """Lower all that `wires` follow, depth first and without recursion, since chains can be long."""
        path: list[tuple[RtlCell, Iterator[Wire]]] = []
        on_path: set[int] = set()
        roots = self._waiting([wires])
        while True:
            wire = next(path[-1][1] if path else roots, None)
            if wire is None and not path:
                return self._known_bits(wires)
            if wire is None:
                part = path.pop()[0]
                on_path.remove(id(part))
                self._lower_part(part)
                continue
            part = self.driver[wire]
            if id(part) in on_path:
                parts = [each for each, _ in path]
                self._open_loop(parts[[id(each) for each in parts].index(id(part)) :], wire)
                path = []
                on_path = set()
                roots = self._waiting([wires])
            else:
                on_path.add(id(part))
                path.append((part, self._waiting(_followed_at_once(part))))

    def _open_loop(self, loop: list[RtlCell], wire: Wire) -> None:
        """A vector that feeds itself, like a ripple carry, is no loop when it is taken bit by bit."""
        wide = [
            part for part in loop if part.kind in (*BITWISE, "$xnor", "$not", "$pos", "$mux") and part.outputs["Y"][1:]
        ]
        if not wide:
            raise InputError(
                f"{loop[0].place}: {self.circuit.name_of(wire)} is on a combinational loop. Put a register in the loop."
            )
        for part in wide:
            for single in _single_bits(part):
                self._note_driver(single)

    def _lower_part(self, part: RtlCell) -> None:
        bits: Bits | None
        if part.kind in FLIP_FLOPS:
            bits = self._register(part)
        elif part.kind == "$mem_v2":
            bits = self._read(part)
        else:
            inputs = {port: self._known_bits(wires) for port, wires in part.inputs.items()}
            bits = compute(self.words, part, inputs, self._unknown)
        if bits is None:
            raise self._unsupported(part, f"the cell {part.kind}. Write it another way")
        (wires,) = part.outputs.values()
        self.bit_of.update(zip(wires, bits, strict=True))

    def _unsupported(self, part: RtlCell, construct: str) -> InputError:
        return UnsupportedConstruct(part.place, construct)

    def _is_clocked(self, part: RtlCell, clock: Wire, on_rising_edge: bool) -> bool:
        """False if the clock is tied off. Any other must be the one clock input."""
        (bit,) = self._signal([clock])
        if bit < 2:
            return False
        if not on_rising_edge:
            raise self._unsupported(part, "a falling clock edge. Use posedge")
        name = self.input_of.get(bit)
        if name is None or len(self.circuit.inputs[name]) > 1 or self.logic.clock not in (None, name):
            construct = f"{self.circuit.name_of(clock)} as a gated, derived or second clock. Use one clock and enables"
            raise self._unsupported(part, construct)
        self.logic.clock = name
        return True

    def _overridden(self, part: RtlCell, value: Bits) -> Bits:
        """`value`, unless an asynchronous reset or load is active."""
        if part.kind == "$dff":
            return value
        if part.kind == "$adff":
            control = "ARST"
            forced = self._known_bits(part.parameters["ARST_VALUE"][::-1])
        else:
            control = "ALOAD"
            forced = self._known_bits(part.inputs["AD"])
        choices = (value, forced) if part.number(f"{control}_POLARITY") else (forced, value)
        return self.words.mux(self._known_bits(part.inputs[control])[0], *choices)

    def _register(self, part: RtlCell) -> Bits:
        wires = part.outputs["Q"]
        nodes, held = self._sources(len(wires))

        def connect() -> None:
            is_clocked = self._is_clocked(part, part.inputs["CLK"][0], bool(part.number("CLK_POLARITY")))
            following = self._overridden(part, self._signal(part.inputs["D"]) if is_clocked else held)
            for start, node, bits in zip(range(0, len(wires), WORD), nodes, chunks(following), strict=True):
                text = "".join(self.circuit.initial.get(wire, "x") for wire in wires[start : start + WORD])[::-1]
                known = int(text.replace("0", "1").replace("x", "0"), 2)
                initial = int(text.replace("x", "0"), 2)
                self.logic.registers.append(LoweredRegister(node, self.words.word(bits), known, initial))

        self.at_clock_edge.append(connect)
        return self._overridden(part, held)

    def _address(self, memory: RtlCell, bits: Bits) -> int:
        """Counted from the first word."""
        offset = memory.number("OFFSET")
        if offset:
            width = max(len(bits), offset.bit_length()) + 1
            bits = self.words.add(extend(bits, width), constant_bits(offset, width), WordOp.SUB)
        return self.words.word([*bits[: WORD - 1], self.words.any_set(bits[WORD - 1 :])])

    def _read(self, part: RtlCell) -> Bits:
        if part.number("RD_CLK_ENABLE"):
            raise self._unsupported(part, "a memory cell with a clocked read port. Give it as Verilog")
        address = self._address(part, self._known_bits(part.inputs["RD_ADDR"]))
        reads = (WordNode(WordOp.ROM, self.logic.memories[bank].width, (address,), bank) for bank in self._banks(part))
        return [bit for read in reads for bit in self.words.bits(self.words.node(read))]

    def _banks(self, memory: RtlCell) -> list[int]:
        """The numbers of the memories, side by side, that hold this one. Its read ports share one list of clocks."""
        key = id(memory.inputs["WR_CLK"])
        if key in self.banks:
            return self.banks[key]
        banks = self.banks[key] = []
        text = np.frombuffer(memory.parameters["INIT"].encode(), np.uint8)[::-1].reshape(-1, memory.number("WIDTH"))
        for start in range(0, text.shape[1], WORD):
            digits = text[:, start : start + WORD]
            weights = 1 << np.arange(digits.shape[1], dtype=np.int64)
            banks.append(len(self.logic.memories))
            known = (digits <= ord("1")) @ weights
            initial = (digits == ord("1")) @ weights
            self.logic.memories.append(LoweredMemory(digits.shape[1], known, initial, []))
        self.at_clock_edge.append(lambda: self._connect_writes(memory, banks))
        return banks

    def _connect_writes(self, memory: RtlCell, banks: list[int]) -> None:
        for port in range(memory.number("WR_PORTS")):
            if not memory.number("WR_CLK_ENABLE") >> port & 1:
                raise self._unsupported(memory, "a memory that is written without a clock. Write it at posedge")
            if not self._is_clocked(
                memory, memory.inputs["WR_CLK"][port], bool(memory.number("WR_CLK_POLARITY") >> port & 1)
            ):
                continue
            address, data, mask = (
                self._signal(memory.inputs[name][port * size : (port + 1) * size])
                for name, size in (
                    ("WR_ADDR", memory.number("ABITS")),
                    ("WR_DATA", memory.number("WIDTH")),
                    ("WR_EN", memory.number("WIDTH")),
                )
            )
            for bank, p, q in zip(banks, chunks(data), chunks(mask), strict=True):
                write = self._address(memory, address), self.words.word(p), self.words.word(q)
                self.logic.memories[bank].writes.extend([write] if any(q) else [])
