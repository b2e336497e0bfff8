"""The parts of a build's report about size, folding, boards and standard cells."""

from neurohw.hdl.resources import RESOURCE_NAMES, Resources
from neurohw.netlist.values import Value
from neurohw.report.text import counted
from neurohw.verify.peripheral import PeripheralCheck


class Size(Value):
    """An estimate for one `family`, made without synthesis. `logic_cells` counts what `logic_name` says.

    `memory_bits` holds every memory and lookup table, by content. The first release gave only three of the fields.
    """

    family: str = "iCE40"
    logic_name: str = RESOURCE_NAMES["logic"]
    logic_cells: int
    registers: int
    block_ram: int | None = None
    dsp: int | None = None
    memory_bits: dict[str, int] = {}
    weights: int

    def facts(self, synthesised: Resources | None) -> dict[str, str]:
        counts = [f"about {self.logic_cells:,} {self.family} {self.logic_name}", counted(self.registers, "flip-flop")]
        if self.dsp is not None and self.block_ram is not None:
            counts += [counted(self.dsp, "DSP block"), counted(self.block_ram, "block RAM")]
        text = f"{', '.join(counts)}; {counted(self.weights, 'weight')}"
        if synthesised:
            names = RESOURCE_NAMES | {"logic": self.logic_name}
            text += "\nYosys counts " + ", ".join(f"{count:,} {names[name]}" for name, count in synthesised if count)
        return {"size": text}

    def memory_facts(self) -> dict[str, str]:
        held = [f"{counted(bits, 'bit')} of {content}" for content, bits in self.memory_bits.items() if bits]
        place = "" if self.block_ram else ", in logic"
        return {"memory": ", ".join(held) + place} if held else {}


class UntimedClock(Value):
    """The clock of a build with no board, in Hz. `is_in_reach` comes from counting the LUTs and adders of a stage."""

    frequency: float
    is_in_reach: bool
    script: str | None
    """The file that has the maker's tools time the core."""

    def facts(self) -> dict[str, str]:
        verdict = "should be in reach" if self.is_in_reach else "may be missed"
        remedy = f"{self.script} does that" if self.script else "--board does that"
        return {"clock": f"{self.frequency / 1e6:.4g} MHz {verdict}, but nothing was placed or timed; {remedy}"}


class FoldedFigures(Value):
    """`utilisation` is the share of the lanes' cycles that do useful work when samples come back to back.

    A dataflow core has `layers`: the name, the lanes and the buffered values of each; and the `forms` of those.
    """

    lanes: int
    passes: int
    weight_bits: int
    utilisation: float
    layers: tuple[tuple[str, int, int], ...] = ()
    forms: tuple[str, ...] = ()

    def facts(self) -> dict[str, str]:
        passes = f"{self.passes:,} {'pass' if self.passes == 1 else 'passes'} a sample"
        if self.forms:
            return {"dataflow": self._describe_forms()}
        if self.layers:
            shares = " + ".join(str(lanes) for _, lanes, _ in self.layers if lanes)
            queued = counted(sum(values for _, _, values in self.layers), "value")
            with_lanes = f", with {shares} lanes" if shares else ""
            passes = f"{counted(self.passes, 'layer')} at once{with_lanes}; {queued} in queues"
        if not self.lanes:
            return {"folding": f"{passes}, with no weights"}
        lanes = f"{counted(self.lanes, 'MAC lane')}, useful in {self.utilisation:.1%} of cycles"
        return {"folding": f"{lanes}; {passes}"}

    def _describe_forms(self) -> str:
        buffered = counted(sum(values for _, _, values in self.layers), "value")
        lanes = f"; {counted(self.lanes, 'MAC lane')}, useful in {self.utilisation:.1%} of cycles" if self.lanes else ""
        forms = ", ".join(f"{name}: {form}" for (name, _, _), form in zip(self.layers, self.forms, strict=True))
        return f"{counted(self.passes, 'layer')} at once, with {buffered} in buffers{lanes}\n{forms}"


class MappedCheck(Value):
    """A check that passed on a netlist after synthesis."""

    netlist: str
    vectors: int

    def __str__(self) -> str:
        return f"{self.netlist} equals the integer netlist on {self.vectors:,} vectors"


class PeripheralFigures(Value):
    """The registers in `file`, for the bus called `title`. Their `size` is an estimate, and no part of the core's."""

    title: str
    file: str
    identity: int
    size: Resources
    check: PeripheralCheck

    def facts(self, logic_name: str) -> dict[str, str]:
        size = f"about {self.size.logic:,} more {logic_name} and {counted(self.size.registers, 'flip-flop')}"
        return {"peripheral": f"{self.file}, on {self.title}, with the identity 0x{self.identity:08x}; {size}"}


class BoardFigures(Value):
    """`used` is nextpnr's count, for the whole design with its link. Frequencies are in Hz.

    `fmax` is nextpnr's divided by `timing_margin`, or that of the paths through DSP blocks if those are slower.

    `samples_per_second` is the core's rate at `clock`. `programmer` is the command that takes the bitstream.
    """

    board: str
    part: str
    bitstream: str
    programmer: str
    clock: float
    fmax: float
    samples_per_second: float
    estimated: Resources
    used: Resources
    available: Resources
    loaded_weight_bytes: int
    timing_margin: float = 1.0
    logic_name: str = RESOURCE_NAMES["logic"]
    note: str = ""

    def facts(self) -> dict[str, str]:
        names = RESOURCE_NAMES | {"logic": self.logic_name}
        used = [f"{getattr(self.used, name):,} of {most:,} {names[name]}" for name, most in self.available if most]
        margin = f", which is nextpnr's over a margin of {self.timing_margin:g}" if self.timing_margin != 1 else ""
        facts = {
            "board": f"{self.board} ({self.part}): {', '.join(used)}\n{self.note}".strip(),
            "clock": f"{self.clock / 1e6:.4g} MHz, met (Fmax {self.fmax / 1e6:.1f} MHz{margin}); "
            f"{self.samples_per_second:,.0f} samples/s without the link",
        }
        if self.loaded_weight_bytes:
            facts["weights"] = (
                f"{counted(self.loaded_weight_bytes, 'byte')} for SPRAM, which `neurohw run --port` loads"
            )
        return facts


class CellFigures(Value):
    """`area` is in the library's unit. `period` is in seconds, or `None` where OpenSTA is not installed."""

    library: str
    cells: int
    area: float
    period: float | None

    def facts(self) -> dict[str, str]:
        if self.period is None:
            timing = "not measured; install OpenSTA (`sta`) for that"
        else:
            rate = f" ({1e-6 / self.period:.1f} MHz)" if self.period else ""
            timing = f"longest path {self.period * 1e9:.2f} ns{rate}, with no wire loads"
        return {"cells": f"{self.cells:,} of {self.library}, area {self.area:,.0f} in its unit", "timing": timing}
