"""The figures of a converter, as `report.json` holds them and as the terminal shows them."""

import textwrap

from neurohw.measure.converter import NEGLIGIBLE_MEMORY
from neurohw.measure.linearity import INL_LIMIT
from neurohw.measure.monte_carlo import ERROR_LIMIT, MEMORY_LIMIT
from neurohw.measure.pins import Pins
from neurohw.measure.spice_check import MARGIN
from neurohw.measure.variation import Variation
from neurohw.netlist.quantity import format_quantity
from neurohw.netlist.values import Document, Value
from neurohw.report.spread import Spread
from neurohw.report.text import counted, labelled, percent

_POOR_YIELD = 0.9
_USUAL_WRONG_SHARE = 0.05
"""Real parts put every transition a little off its place, so some inputs get the code next door."""


class Influence(Value):
    """`inl` is the largest change of INL, in LSB, if this resistor alone is at the end of its tolerance."""

    resistor: str
    source: str
    node: str
    ohms: float
    inl: float


def _enobs(spread: Spread) -> str:
    return f"median {spread.median:.2f}; 95% of the parts reach {spread.low:.2f}, and the worst {spread.least:.2f}"


class PartFigures(Value):
    """Of one drawn part. INL and DNL are through the end points."""

    enob: float
    sfdr: float
    inl_max: float
    dnl_max: float
    missing_codes: int
    gain_error: float
    offset_error: float

    def __str__(self) -> str:
        return (
            f"ENOB {self.enob:.2f}, INL {self.inl_max:.2f} LSB, DNL {self.dnl_max:.2f} LSB, "
            f"{_missing(self.missing_codes)}; gain {self.gain_error:+.3%}, offset {self.offset_error:+.2f} LSB"
        )


def _missing(count: int) -> str:
    return counted(count, "missing code") if count else "no missing code"


def _share(passed: int, trials: int, interval: tuple[float, float]) -> str:
    return f"{passed / trials:.1%} ({counted(trials, 'trial')}; 95% interval {interval[0]:.1%} to {interval[1]:.1%})"


class Calibrated(Value):
    """A part passes if its ENOB after learning is within half a bit of its bits. The typical one has the median."""

    raw_bits: int
    known_inputs: int
    trials: int
    passed: int
    interval: tuple[float, float]
    enob_before: Spread
    enob_after: Spread
    typical_before: PartFigures
    typical_after: PartFigures
    logic_cells: int
    verilog_samples: int


class MonteCarlo(Value):
    """`share` pass with no trim, and `trimmed_share` would with gain and offset trimmed.

    `failures` counts the trials beyond each limit. A report without them has the trimmed share in `share`, and the
    other in `untrimmed_share`. `tolerance` is that of the tightest resistor.
    """

    tolerance: float
    trials: int
    passed: int
    share: float
    interval: tuple[float, float]
    resistors: tuple[Influence, ...]
    typical: PartFigures | None = None
    enob: Spread | None = None
    gain_error: Spread | None = None
    offset_error: Spread | None = None
    untrimmed_share: float | None = None
    trimmed_share: float | None = None
    failures: dict[str, int] | None = None
    total_error: Spread | None = None


class SequencerFigures(Value):
    """The sequencer. Its Verilog was run on what the comparator gave in `verilog_ticks` ticks of the circuit."""

    gates: int
    clock: float
    ticks: int
    logic_cells: int
    verilog_ticks: int


class Bought(Value):
    """The converter with resistors from a series. `is_nominal` if that is the circuit that the report is about."""

    series: str
    is_nominal: bool
    resistors: int
    wrong_share: float
    inl_max: float
    dnl_max: float


class SpiceCheck(Value):
    conversions: int
    agreed: int
    failure: str | None = None
    drawn_parts: int = 0
    drawn_agreed: int = 0


class ConverterReport(Document):
    """Errors are in LSB, times in seconds and ratios in dB. The plain figures are of the nominal circuit."""

    file_format = "neurohw-adc-report"

    name: str
    bits: int
    full_scale: float
    rate: float
    seed: int
    random_inputs: int
    wrong_share: float
    largest_error: int
    inl_max: float
    dnl_max: float
    gain_error: float
    offset_error: float
    missing_codes: tuple[int, ...]
    monotonic: bool
    hysteresis: float
    resolution: float
    enob: float
    sndr: float
    sfdr: float
    thd: float
    settling_median: float
    settling_max: float
    unsettled_share: float
    glitch_max: int
    monte_carlo: MonteCarlo | None
    bought: Bought
    ngspice: SpiceCheck | None
    calibrated: Calibrated | None = None
    variation: Variation | None = None
    has_real_parts: bool = False
    power: dict[str, float] = {}
    assumptions: tuple[str, ...] = ()
    memory: float | None = None
    pins: Pins | None = None
    logic: SequencerFigures | None = None
    tightened: tuple[str, ...] = ()

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.monte_carlo and self.monte_carlo.share < _POOR_YIELD:
            found.append(f"{self.monte_carlo.share:.0%} of the parts pass. {self._advice(self.monte_carlo)}")
        if self.memory is not None and self.memory >= MEMORY_LIMIT:
            remedy = "" if self.hysteresis > NEGLIGIBLE_MEMORY else " Lower the rate, or the source's resistance."
            found.append(
                f"The converter has memory of the last sample: after a full-scale step, a code is out by up to "
                f"{self.memory:.3g} LSB.{remedy}"
            )
        if self.pins and self.pins.faults:
            found.append(f"Pins go beyond their parts' limits: {'; '.join(self.pins.faults[:3])}.")
        is_usual = (
            self.has_real_parts
            and self.largest_error <= 1
            and (self.wrong_share < _USUAL_WRONG_SHARE or self.calibrated)
        )
        if self.wrong_share and not is_usual:
            found.append(
                f"{percent(self.wrong_share)} of the inputs get a wrong code, by up to {self.largest_error} LSB."
            )
        if self.unsettled_share:
            found.append(
                f"{percent(self.unsettled_share)} of the conversions have not settled when they are sampled. "
                "Lower the rate or the gain, or raise the bandwidth."
            )
        check = self.ngspice
        if check and check.failure:
            found.append(check.failure)
        elif check and check.agreed + check.drawn_agreed < check.conversions + check.drawn_parts:
            found.append("ngspice gives other codes for some inputs, which turn on very small differences.")
        return found

    def _advice(self, trials: MonteCarlo) -> str:
        if self.inl_max >= INL_LIMIT or self.missing_codes or (self.memory or 0) >= MEMORY_LIMIT:
            return "Even the nominal circuit fails."
        if (trials.trimmed_share or 0) >= _POOR_YIELD:
            return "Gain and offset errors fail them: try a lower offset, a higher reference, or --calibrate."
        return "Try tighter parts, or --calibrate."

    @property
    def facts(self) -> dict[str, str]:
        lsb = format_quantity(self.full_scale / 2**self.bits, "V")
        return {
            "converter": f"{self.name}: {self.bits} bits at {format_quantity(self.rate, 'Hz')}; 1 LSB is {lsb}",
            **self._calibration_facts(),
            **self._yield_facts(),
            "nominal": "\n".join(self._nominal_lines()),
            **self._building_facts(),
            **self._power_facts(),
            "parts": self._parts_line(),
            "ngspice": self._ngspice_lines(),
        }

    def _nominal_lines(self) -> list[str]:
        return [
            f"{round(self.wrong_share * self.random_inputs):,} wrong codes in {self.random_inputs:,} random inputs; "
            f"gain {self.gain_error:+.3%}, offset {self.offset_error:+.3f} LSB",
            f"INL {self.inl_max:.3f} LSB, DNL {self.dnl_max:.3f} LSB; {_missing(len(self.missing_codes))}; "
            f"{'' if self.monotonic else 'not '}monotonic; hysteresis {self.hysteresis:.3g} LSB",
            *(
                []
                if self.memory is None
                else [f"memory of the last sample {self.memory:.2f} LSB, for full-scale steps"]
            ),
            f"ENOB {self.enob:.2f}; SNDR {self.sndr:.1f} dB, SFDR {self.sfdr:.1f} dB, THD {self.thd:.1f} dB",
            f"settles in {format_quantity(self.settling_median, 's', 3)}, at most "
            f"{format_quantity(self.settling_max, 's', 3)}; glitches of up to {self.glitch_max} LSB before the sample",
        ]

    def _calibration_facts(self) -> dict[str, str]:
        learnt = self.calibrated
        if learnt is None:
            return {}
        return {
            "typical": f"before: {learnt.typical_before}\nafter:  {learnt.typical_after}",
            "ENOB": f"before: {_enobs(learnt.enob_before)}\nafter:  {_enobs(learnt.enob_after)}",
            "yield": f"{_share(learnt.passed, learnt.trials, learnt.interval)} reach an ENOB of {self.bits - 0.5}",
            "learning": f"the weights of {learnt.raw_bits} raw bits, from {learnt.known_inputs:,} known random inputs; "
            "the figures are of a sine and a ramp that follow",
            "core": f"about {learnt.logic_cells:,} logic cells; its Verilog gives the typical part's "
            f"{learnt.verilog_samples:,} outputs, bit for bit",
        }

    def _yield_facts(self) -> dict[str, str]:
        trials = self.monte_carlo
        if trials is None:
            return {}
        facts = {"typical": str(trials.typical), "ENOB": _enobs(trials.enob)} if trials.enob else {}
        share = _share(trials.passed, trials.trials, trials.interval)
        if trials.failures is None:
            tolerance = format_quantity(trials.tolerance, "%")
            facts["yield"] = (
                f"{share} at +-{tolerance}, with gain and offset trimmed: INL under 0.5 LSB, no missing code"
            )
        else:
            facts["yield"] = (
                f"{share} with no trim{self._temperatures()}:\nevery transition within {ERROR_LIMIT:g} LSB, INL and "
                f"memory under {INL_LIMIT:g} LSB, no missing code"
            )
            failures = [f"{count:,} for {cause}" for cause, count in trials.failures.items() if count]
            if failures:
                facts["failures"] = f"{', '.join(failures)}; with two trims, {trials.trimmed_share:.1%} would pass"
        gain = trials.gain_error
        offset = trials.offset_error
        if gain and offset:
            facts["errors"] = (
                f"gain {gain.low:+.3%} to {gain.high:+.3%}, offset {offset.low:+.2f} to {offset.high:+.2f} LSB "
                "in 90% of the parts"
            )
        top = [f"{entry.resistor} ({entry.source} to {entry.node})" for entry in trials.resistors[:3]]
        return facts | {"critical": ", ".join(top) or "no resistor"}

    def _temperatures(self) -> str:
        if not self.variation or not self.variation.kelvin:
            return ""
        return ", at " + " and ".join(f"{end:g} C" for end in sorted(set(self.variation.celsius)))

    def _building_facts(self) -> dict[str, str]:
        facts = {}
        logic = self.logic
        pins = self.pins
        if logic:
            facts["sequencer"] = (
                f"{logic.gates} McCulloch-Pitts gates on one clock of {format_quantity(logic.clock, 'Hz')}, "
                f"{logic.ticks} ticks a conversion; about {logic.logic_cells} logic cells\n"
                f"its Verilog gives the circuit's bits in {logic.verilog_ticks:,} ticks"
            )
        if pins:
            verdict = "beyond" if pins.faults else "within"
            facts["pins"] = (
                f"from {pins.low:.2f} to {pins.high:.2f} V, with {format_quantity(pins.diode_amperes, 'A', 2)} in "
                f"input diodes: {verdict} the parts' limits"
            )
        if self.tightened:
            facts["needs"] = textwrap.fill(f"tighter than the set of parts: {', '.join(self.tightened)}", 104)
        return facts

    def _power_facts(self) -> dict[str, str]:
        shares = ", ".join(f"{where} {format_quantity(watts, 'W', 2)}" for where, watts in self.power.items() if watts)
        total = format_quantity(sum(self.power.values()), "W", 2)
        return {"power": f"about {total}: {shares}; without logic and ideal parts"} if self.power else {}

    def _parts_line(self) -> str:
        bought = self.bought
        grades = self.variation.grades if self.variation else ()
        tolerances = sorted({grade.tolerance for grade in grades})
        spread = (
            f" of {' to '.join(format_quantity(tolerances[end], '%') for end in (0, -1))}" if tolerances[1:] else ""
        )
        return (
            f"{bought.resistors} {bought.series} resistors{spread} give INL {bought.inl_max:.3f} LSB and "
            f"{percent(bought.wrong_share)} wrong codes"
            + ("" if bought.is_nominal else "; the figures above are for exact values")
        )

    def _ngspice_lines(self) -> str:
        check = self.ngspice
        if check is None:
            return "is not installed, so the deck has not been run"
        drawn = f"\nand in {check.drawn_agreed} of {check.drawn_parts} drawn parts, {MARGIN} LSB around a transition"
        return f"gives the same code in {check.agreed} of {check.conversions} conversions" + drawn * bool(
            check.drawn_parts
        )

    def __str__(self) -> str:
        assumed = (textwrap.fill(line, 104, subsequent_indent="  ") for line in self.assumptions)
        notes = {"assumed": "\n".join(assumed), "warning": "\n".join(self.warnings)}
        return labelled(self.facts | {label: text for label, text in notes.items() if text})
