"""The options that stand for fields of `Budget`, `Ports` and `HardwareTarget`.

Those classes need libraries that are slow to load, so help cannot read them. A new field gets one row here.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]


@dataclass(frozen=True)
class Field:
    """The option for the field `name`. If it is left out, the field keeps its own default."""

    name: str
    kind: Any
    metavar: str | None
    help: str

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    def as_parameter(self) -> inspect.Parameter:
        option = typer.Option(self.flag, metavar=self.metavar, help=self.help, show_default=False)
        annotation: Any = Annotated[self.kind | None, option]
        return inspect.Parameter(self.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


BUDGET = (
    Field("agreement", float, "SHARE", "Trade fidelity for size, down to this share of the model's classes."),
    Field("error", str, "SHARE", "Trade up to this RMS error: 0.01 of each output's range, 0.5units or -40dB."),
    Field("max_error", str, "SHARE", "Trade up to this worst error, on any input: 0.05 of the range or 2units."),
    Field("relative_error", str, "SHARE", "Trade up to this error in each value, as a share of its own size."),
    Field("accuracy_drop", float, "SHARE", "Retrain on the labels, and lose at most this much accuracy."),
    Field("max_logic", int, "N", "The best core of at most N logic cells, LUTs or gates, by the family."),
    Field("keep_network", bool, None, "Meet a budget by rounding and pruning alone."),
)
PORTS = (
    Field("output", str, "class|labels|scores", "What a classifier gives. Default: class."),
    Field("input_format", str, "FORMAT", "One for all inputs, such as u8 or s12.4; or free, for any scale and offset."),
    Field("input_range", str, "LOW:HIGH", "The values that every input must be able to take."),
    Field("output_format", str, "FORMAT", "One for all outputs, such as s16.12; or free, for any scale."),
)
HARDWARE = (
    Field(
        "arch",
        str,
        "auto|parallel|folded|dataflow",
        "Weights as wiring, in memory for one set of lanes, or for a set in each layer. Default: auto, what fits.",
    ),
    Field("stages", int, "N", "Pipeline stages; 0 makes the core combinational."),
    Field("lanes", int, "N", "The most MAC lanes of a folded or dataflow core."),
    Field("max_interval", int, "N", "The smallest core that takes a sample every N cycles."),
    Field("max_dsp", int, "N", "The most DSP blocks; further lanes are adder trees. Default: the board's, or any."),
    Field("family", str, "ice40|ecp5|gowin|xilinx|asic", "The FPGAs, or a chip. Default: the board's, or ice40."),
    Field("board", str, "NAME", "Also make a bitstream, for icebreaker or another board; or tiny-tapeout."),
    Field("tiles", str, "1x2", "The best core for that size of Tiny Tapeout project. Default: the fewest tiles."),
    Field("clock", str, "24MHz", "The clock to pipeline for; a board or a library must meet it."),
    Field("liberty", Path, "FILE", "Build for a chip, in the cells of this library. Default: sky130."),
    Field("bus_width", int, "N", "Move samples and results as C arrays, in beats of N bits, such as 32."),
    Field(
        "video", bool, None, "Stream images a pixel a beat, marked as in AXI4-Stream video, through a dataflow core."
    ),
    Field("packets", bool, None, "On a bus, give one packet of results for each packet of samples, as DMA wants."),
    Field("reloadable", bool, None, "Keep a folded core's parameters in writable memory, for `neurohw update`."),
    Field("peripheral", str, "axi-lite|wishbone", "Also write a block of registers for a processor, and its driver."),
)
FIELDS = {field.name: field for field in (*BUDGET, *PORTS, *HARDWARE)}


def with_fields(fields: Iterable[Field]) -> Callable[[Command], Command]:
    """Give a command these options, in place of the `*` in its signature. It receives them in its `**options`."""

    def extended(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        before = [each for each in own if each.kind is each.POSITIONAL_OR_KEYWORD]
        after = [each for each in own if each.kind is each.KEYWORD_ONLY]
        added = [field.as_parameter() for field in fields]
        command.__signature__ = inspect.Signature([*before, *added, *after])  # type: ignore[attr-defined]
        return command

    return extended


def given_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """The keywords for the Python call, from a command's `locals()`: its own, and the fields that the user gave."""
    keywords = dict(arguments)
    keywords |= keywords.pop("options")
    return {name: value for name, value in keywords.items() if value is not None}
