"""The part of a build's report about a chip: its area, slack and energy before layout, and its tiles."""

from neurohw.netlist.values import Value
from neurohw.report.text import counted

_PARTS_IN_SUMMARY = 5
_PREFIXES = (1e-3, "m"), (1e-6, "u"), (1e-9, "n"), (1e-12, "p"), (1e-15, "f")


def joules(energy: float) -> str:
    unit, prefix = next((each for each in _PREFIXES if energy >= each[0]), _PREFIXES[-1])
    return f"{float(f'{energy / unit:.3g}'):g} {prefix}J"


class Energy(Value):
    """In joules for each inference, from the activity on that many `rows`, back to back."""

    rows: int
    switching: float
    """In the gates, the flip-flops and the pins that they drive."""
    clocking: float
    """At the flip-flops' clock pins."""
    leakage: float

    @property
    def total(self) -> float:
        return self.switching + self.clocking + self.leakage


class TileFigures(Value):
    """A submission to Tiny Tapeout. `capacity` is in gate equivalents, after the margin."""

    tiles: str
    capacity: int
    module: str
    folder: str
    to_do: tuple[str, ...]


class ChipFigures(Value):
    """Sizes are in gate equivalents, `clock` in Hz, and `slack` in seconds, or `None` without OpenSTA."""

    gates: float
    flip_flops: int
    full_adders: int
    gates_by_part: dict[str, float]
    is_from_table: bool
    """Whether the cells' figures are those of the built-in table for sky130, and not of a Liberty file."""
    clock: float
    slack: float | None
    energy: Energy | None
    has_own_rows: bool
    """Whether the energy is that of the user's rows, and not of random inputs."""
    tiles: TileFigures | None = None

    def facts(self, estimate: int) -> dict[str, str]:
        parts = [f"{name} {gates / self.gates:.0%}" for name, gates in self.gates_by_part.items() if self.gates]
        others = ["..."] if len(parts) > _PARTS_IN_SUMMARY else []
        size = (
            f"{self.gates:,.0f} gate equivalents (estimated {estimate:,}), with "
            f"{counted(self.flip_flops, 'flip-flop')} and {counted(self.full_adders, 'full adder')}\n"
            f"{', '.join(parts[:_PARTS_IN_SUMMARY] + others)}"
        )
        facts = {"size": size.strip(), "timing": self._describe_timing()}
        if self.energy:
            rows = f"{self.energy.rows:,} of your rows" if self.has_own_rows else "random inputs, as there is no data"
            facts["energy"] = f"{joules(self.energy.total)} for each inference, from the activity on {rows}"
        if self.tiles:
            share = f"{self.gates / self.tiles.capacity:.0%} of the {self.tiles.capacity:,} gate equivalents that fit"
            submission = f"copy {self.tiles.folder}/ over Tiny Tapeout's template; the project is {self.tiles.module}"
            facts["tiles"] = "\n".join([f"{self.tiles.tiles}: {share}", submission, *self.tiles.to_do])
        return facts

    def _describe_timing(self) -> str:
        clock = f"{self.clock / 1e6:.4g} MHz"
        if self.slack is None:
            return f"pipelined for {clock}, but not measured; install OpenSTA (`sta`) for that"
        verdict = f"{clock}, {'met' if self.slack >= 0 else 'missed'} with a slack of {self.slack * 1e9:.2f} ns"
        if self.is_from_table:
            return f"{verdict}, by a small table of delays; --liberty gives the library's own"
        return verdict
