"""The figures of a converter, as `report.json` holds them and as the terminal shows them."""

import textwrap

from neurohw.measure.linearity import INL_LIMIT
from neurohw.measure.spice_check import MARGIN
from neurohw.measure.variation import Variation
from neurohw.netlist.quantity import format_quantity
from neurohw.netlist.values import Document, Value
from neurohw.report.spread import Spread
from neurohw.report.text import counted, labelled, percent

_POOR_YIELD = 0.9
_USUAL_WRONG_SHARE = 0.02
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
    """`untrimmed_share` also keep every transition within 1 LSB with no gain or offset trimmed."""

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

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.monte_carlo and self.monte_carlo.share < _POOR_YIELD:
            is_sound = self.inl_max < INL_LIMIT and not self.missing_codes
            advice = "Try tighter parts, or --calibrate." if is_sound else "Even the nominal circuit fails."
            found.append(f"{self.monte_carlo.share:.0%} of the parts pass. {advice}")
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
        if self.ngspice and self.ngspice.failure:
            found.append(self.ngspice.failure)
        elif (check := self.ngspice) and check.agreed + check.drawn_agreed < check.conversions + check.drawn_parts:
            found.append("ngspice gives other codes for some inputs, which turn on very small differences.")
        return found

    @property
    def facts(self) -> dict[str, str]:
        lsb = format_quantity(self.full_scale / 2**self.bits, "V")
        return {
            "converter": f"{self.name}: {self.bits} bits at {format_quantity(self.rate, 'Hz')}; 1 LSB is {lsb}",
            **self._calibration_facts(),
            **self._yield_facts(),
            "nominal": "\n".join(self._nominal_lines()),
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
            f"ENOB {self.enob:.2f}; SNDR {self.sndr:.1f} dB, SFDR {self.sfdr:.1f} dB, THD {self.thd:.1f} dB",
            f"settles in {format_quantity(self.settling_median, 's', 3)}, at most "
            f"{format_quantity(self.settling_max, 's', 3)}; glitches of up to {self.glitch_max} LSB before the sample",
        ]

    def _calibration_facts(self) -> dict[str, str]:
        if (learnt := self.calibrated) is None:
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
        if (trials := self.monte_carlo) is None:
            return {}
        facts = {"typical": str(trials.typical), "ENOB": _enobs(trials.enob)} if trials.enob else {}
        facts["yield"] = (
            f"{_share(trials.passed, trials.trials, trials.interval)} at +-{format_quantity(trials.tolerance, '%')}: "
            "INL under 0.5 LSB, no missing code"
        )
        if (gain := trials.gain_error) and (offset := trials.offset_error):
            facts["untrimmed"] = (
                f"gain {gain.low:+.3%} to {gain.high:+.3%}, offset {offset.low:+.2f} to {offset.high:+.2f} LSB "
                f"in 90% of the parts; {trials.untrimmed_share:.1%} pass within 1 LSB in all"
            )
        top = [f"{entry.resistor} ({entry.source} to {entry.node})" for entry in trials.resistors[:3]]
        return facts | {"critical": ", ".join(top) or "no resistor"}

    def _power_facts(self) -> dict[str, str]:
        shares = ", ".join(f"{where} {format_quantity(watts, 'W', 2)}" for where, watts in self.power.items() if watts)
        total = format_quantity(sum(self.power.values()), "W", 2)
        return {"power": f"about {total}: {shares}; without logic and ideal parts"} if self.power else {}

    def _parts_line(self) -> str:
        bought = self.bought
        return (
            f"{bought.resistors} {bought.series} resistors give INL {bought.inl_max:.3f} LSB and "
            f"{percent(bought.wrong_share)} wrong codes"
            + ("" if bought.is_nominal else "; the figures above are for exact values")
        )

    def _ngspice_lines(self) -> str:
        if (check := self.ngspice) is None:
            return "is not installed, so the deck has not been run"
        drawn = f"\nand in {check.drawn_agreed} of {check.drawn_parts} drawn parts, {MARGIN} LSB around a transition"
        return f"gives the same code in {check.agreed} of {check.conversions} conversions" + drawn * bool(
            check.drawn_parts
        )

    def __str__(self) -> str:
        assumed = (textwrap.fill(line, 104, subsequent_indent="  ") for line in self.assumptions)
        notes = {"assumed": "\n".join(assumed), "warning": "\n".join(self.warnings)}
        return labelled(self.facts | {label: text for label, text in notes.items() if text})
