"""The figures of a crossbar, as `report.json` holds them and as the terminal shows them."""

import math

from neurohw.netlist.quantity import format_quantity
from neurohw.netlist.values import Document, Value
from neurohw.networks.crossbar.technology import Technology
from neurohw.report.spread import Spread
from neurohw.report.text import aligned, counted, labelled, listed, percent

_POOR_AGREEMENT = 0.95
_POOR_CLASS = 0.9
_POOR_ERROR = 0.2
_POOR_SHARE = 0.5
_SOURCES = {
    "pcm": "measured on PCM (Joshi et al.)",
    "rram": "measured on RRAM (Milo et al.)",
    "function": "your function gives it",
}


class MappedLayer(Value):
    """`settling` is simulated, and `slot` is the time that each of a sample's `readings` is given.

    A stored report may lack the counts of `cells` and `products`.
    """

    name: str
    inputs: int
    neurons: int
    tiles: int
    settling: float
    slot: float
    readings: int = 1
    cells: int | None = None
    products: int | None = None


class ChipClasses(Value):
    """Shares of the class's `rows`: the mean over the chips, and the worst chip's."""

    label: str
    rows: int
    agreement: float
    worst_agreement: float
    accuracy: float | None
    model_accuracy: float | None


class ChipOutputs(Value):
    """In the output's own units, over all the chips."""

    name: str
    deviation: float
    rms_error: float
    worst_error: float


class Effect(Value):
    """Over some chips, on a part of the rows."""

    cause: str
    error: float
    agreement: float | None


class Tuning(Value):
    """Judged on rows that it did not learn from, by agreement or else by error. It is kept only if it does better."""

    before: float
    after: float
    is_kept: bool


class CircuitCheck(Value):
    """`transient_error` is the largest difference from the settled model, as a share like `error`.

    The others are `None` where ngspice was not run: the largest difference in volts at the op-amps, and the largest
    in the currents of the first tile over its largest current. Unless it `is_whole`, the circuit is one reading of
    each layer.
    """

    samples: int
    transient_error: float
    ngspice_volts: float | None = None
    ngspice_tile: float | None = None
    note: str = ""
    is_whole: bool = True


def _cell_errors(made: Technology) -> list[str]:
    def share(value: float | str, what: str) -> str:
        if isinstance(value, str):
            return f"{what} as {_SOURCES[value]}"
        return f"{what} {format_quantity(value, '%')} of each cell's own conductance"

    age = f"{made.age / 86_400:.3g} d" if made.age >= 86_400 else f"{made.age:.3g} s"
    drift = f"as {_SOURCES[made.drift]}," if isinstance(made.drift, str) else f"exponent {made.drift:g}"
    lines = [
        f"{share(made.programming_error, 'programming error')}; {share(made.read_noise, 'read noise')}",
        f"drift {drift} for {age}, of which the digital gain takes out the mean",
    ]
    if made.slices > 1:
        sizes = "equal" if made.slice_ratio == 1 else f"each up to {made.slice_ratio:g} times the next"
        lines.append(f"each weight has {made.slices} slices, {sizes}, with tiles and converters of their own")
    return lines


class CrossbarReport(Document):
    """`error` is the RMS error of the scores or outputs, as a share of their deviation. Spreads are over the chips."""

    file_format = "neurohw-crossbar-report"

    name: str
    technology: Technology
    layers: tuple[MappedLayer, ...]
    digital: tuple[str, ...]
    chips: int
    rows: int
    is_held_out: bool
    seed: int
    error: Spread
    agreement: Spread | None
    accuracy: Spread | None
    model_accuracy: float | None
    classes: tuple[ChipClasses, ...]
    outputs: tuple[ChipOutputs, ...]
    effects: tuple[Effect, ...]
    tuning: Tuning | None
    rate: float
    energy: dict[str, float]
    check: CircuitCheck
    notes: tuple[str, ...] = ()
    digital_products: int | None = None

    @property
    def analog_share(self) -> float | None:
        """Of a sample's products. A stored report may not have counted them."""
        if self.digital_products is None:
            return None
        analog = sum(layer.products or 0 for layer in self.layers)
        return analog / (analog + self.digital_products)

    @property
    def warnings(self) -> list[str]:
        found = list(self.notes)
        share = self.analog_share
        if share is not None and share < _POOR_SHARE:
            found.append(f"most products stay digital, so the figures speak for only {percent(share)} of the work.")
        advice = "See the causes above" + ("." if self.tuning else ", or try --fine-tune or --slices.")
        poor_classes = listed([each.label for each in self.classes if each.agreement < _POOR_CLASS])
        poor_outputs = listed([each.name for each in self.outputs if each.rms_error > _POOR_ERROR * each.deviation])
        if self.agreement and self.agreement.mean < _POOR_AGREEMENT:
            found.append(f"the chips agree with the model on only {self.agreement.mean:.1%} of the rows. {advice}")
        elif poor_classes:
            found.append(f"the chips agree with the model on under {_POOR_CLASS:.0%} of class {poor_classes}. {advice}")
        elif poor_outputs:
            found.append(f"the error of {poor_outputs} is over {_POOR_ERROR:.0%} of its deviation. {advice}")
        return found

    @property
    def assumptions(self) -> list[str]:
        made = self.technology
        parts = self.technology.parts
        assert parts
        return [
            f"cells are linear, {format_quantity(made.least, 'S')} to {format_quantity(made.most, 'S')} in "
            f"{made.levels or 'any number of'} levels, read at up to {format_quantity(made.read_voltage, 'V')}; "
            f"{format_quantity(made.stuck, '%')} are stuck",
            *_cell_errors(made),
            f"wires of {format_quantity(made.wire, 'ohm')} a segment are made up for; "
            f"each chip's lie within {format_quantity(made.wire_tolerance, '%')} of that",
            f"DACs of {made.dac_bits or 'endless'} and ADCs of {made.adc_bits or 'endless'} bits, otherwise ideal; "
            f"{parts.name} op-amps with offsets within {format_quantity(parts.offset, 'V')}",
            "biases, the sums of tiles and the activations are digital and exact",
            "left out: selectors, unused cells, temperature and the op-amps' noise",
        ]

    def _quality(self) -> dict[str, str]:
        where = (
            "rows that the design has not seen"
            if self.is_held_out
            else "rows that also set the ranges; give others with --test"
        )
        facts = {"judged": f"{counted(self.chips, 'chip')} on {self.rows:,} {where}"}
        accuracy = self.accuracy
        if accuracy and self.model_accuracy is not None:
            facts["accuracy"] = (
                f"mean {accuracy.mean:.2%}, worst chip {accuracy.least:.2%}; the model has {self.model_accuracy:.2%}, "
                f"so {100 * (self.model_accuracy - accuracy.mean):.2f} points are lost"
            )
        agreement = self.agreement
        if agreement:
            worst = min(self.classes, key=lambda each: each.agreement)
            facts["agreement"] = (
                f"mean {agreement.mean:.2%}, worst chip {agreement.least:.2%}; least for class {worst.label} "
                f"({counted(worst.rows, 'row')}): mean {worst.agreement:.2%}, worst chip {worst.worst_agreement:.2%}"
            )
        values = "scores" if self.agreement else "outputs"
        facts["error"] = f"RMS {self.error.mean:.2%} of the deviation of the {values}, worst chip {self.error.most:.2%}"
        if self.outputs:
            most = max(self.outputs, key=lambda each: each.rms_error / (each.deviation or math.inf))
            facts["error"] += f"; most for {most.name}: RMS {most.rms_error:.3g}, at worst {most.worst_error:.3g}"
        tuning = self.tuning
        if tuning:
            change = f"{'agreement' if self.agreement else 'error'} {tuning.before:.2%} to {tuning.after:.2%}"
            facts["fine-tuned"] = f"{change} on rows set aside; " + (
                "the weights were changed" if tuning.is_kept else "no gain, so the weights are the model's own"
            )
        return facts

    @property
    def effect_rows(self) -> list[list[str]]:
        def agreement(effect: Effect) -> str:
            return "" if effect.agreement is None else f"{effect.agreement:.2%}"

        return [[effect.cause, f"{effect.error:.2%}", agreement(effect)] for effect in self.effects]

    def _checked(self) -> str:
        check = self.check
        what = "samples" if check.is_whole else "readings of each layer"
        lines = [f"a transient of {check.samples} {what} is within {check.transient_error:.2%} of the settled model"]
        if check.ngspice_volts is not None:
            lines.append(f"ngspice is within {format_quantity(check.ngspice_volts, 'V', 2)} at every op-amp")
        if check.ngspice_tile is not None:
            lines.append(
                f"ngspice, with every wire of the first tile, is within {check.ngspice_tile:.0e} of its currents"
            )
        return "\n".join([*lines, check.note] if check.note else lines)

    @property
    def facts(self) -> dict[str, str]:
        made = self.technology
        cells = sum(layer.cells or 2 * layer.inputs * layer.neurons for layer in self.layers)
        layers = [f"{layer.name} ({layer.inputs} to {layer.neurons})" for layer in self.layers]
        tiles = counted(sum(layer.tiles for layer in self.layers), "tile")
        arrays = f"{listed(layers)}: {cells:,} cells in {tiles} of up to {made.rows} by {made.columns}"
        share = self.analog_share
        if share is not None:
            analog = sum(layer.products or 0 for layer in self.layers)
            total = analog + (self.digital_products or 0)
            arrays = f"{percent(share)} of the products are analog: {analog:,} of {total:,} a sample\n{arrays}"
        settling = [f"{layer.name} {format_quantity(layer.settling, 's', 2)}" for layer in self.layers]
        readings = counted(sum(layer.readings for layer in self.layers), "reading")
        shares = ", ".join(f"{where} {format_quantity(joules, 'J', 2)}" for where, joules in self.energy.items())
        digital = "activations, sums and " + (
            counted(self.digital_products, "digital product") if self.digital_products else "biases"
        )
        return {
            "crossbar": arrays,
            **({"digital": f"not mapped: {listed(self.digital, 12)}"} if self.digital else {}),
            **self._quality(),
            "speed": f"{format_quantity(self.rate, 'Hz')}, with {readings} a sample; settling: {listed(settling)}\n"
            f"leaves out the time of the converters, and of the {digital}",
            "energy": f"about {format_quantity(sum(self.energy.values()), 'J', 2)} a sample: {shares}\n"
            f"leaves out the {digital}, the buffers between layers, and programming",
            "checked": self._checked(),
        }

    def __str__(self) -> str:
        causes = aligned([["each alone", "error", "agreement" if self.agreement else ""], *self.effect_rows])
        notes = {"causes": causes, "assumed": "\n".join(self.assumptions), "warning": "\n".join(self.warnings)}
        return labelled(self.facts | {label: text for label, text in notes.items() if text})
