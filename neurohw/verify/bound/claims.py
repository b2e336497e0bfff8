"""What is to be bounded: the error of each value, and for each decision the model's lead where the hardware differs."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from neurohw.fixed.prepare import prepare
from neurohw.integer.design import IntegerNetlist, port_range
from neurohw.integer.simulate import BitExact
from neurohw.netlist import Netlist, Quantise
from neurohw.netlist.expand import expanded
from neurohw.netlist.values import Array
from neurohw.sim.golden import simulate
from neurohw.verify.bound.graph import AffineSignal, ArgMaxUnit, PairedGraph, Staircase, joined
from neurohw.verify.bound.layers import make_layers
from neurohw.verify.bound.shapes import SLACK, Unsupported
from neurohw.verify.bound.ties import Interval, enclose, port_rounding, tie_margins
from neurohw.verify.bound.zonotopes import AffineForms, Propagator

_MOST_TERMS = 1 << 26
_TERMS_PER_BATCH = 1 << 21


class Claim(NamedTuple):
    """The model's output `columns` against the hardware's `ports`.

    A `value` has one of each. For a decision the columns are scores, where a single one stands against zero, and the
    hardware gives its `index`, a `label` that means yes above `middle`, or `scores` of its own.
    """

    name: str
    kind: Literal["value", "index", "label", "scores"]
    columns: range
    ports: range
    middle: float = 0.0


def _against_zero(scores: Array) -> Array:
    return scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])


class DistanceMeter:
    """The distances at single inputs, with a column for each claim. With `has_runtime` it allows for near ties."""

    def __init__(self, design: IntegerNetlist, reference: Netlist, claims: Sequence[Claim], has_runtime: bool) -> None:
        self.design = design
        self.reference = reference
        self.claims = claims
        self.hardware = BitExact(design)
        self.scale = np.array([port.scale for port in design.inputs])
        self.offset = np.array([port.offset for port in design.inputs])
        self.largest = 0.0
        """Of the model's outputs so far."""
        self.margins: dict[str, float] = {}
        if has_runtime:
            self._prepared = expanded(prepare(reference))
            ports = port_rounding(*port_range(design.inputs), self.scale, self.offset)
            self.margins = tie_margins(self._prepared, ports)

    @property
    def widest_margin(self) -> float:
        """In steps of its quantiser."""
        widest = 0.0
        for name, margin in self.margins.items():
            cell = self._prepared.drivers[name]
            if isinstance(cell, Quantise):
                widest = max(widest, margin / cell.format.scale)
        return widest

    def __call__(self, codes: Array) -> tuple[Array, Array]:
        """The distances from the model in float64, and the most that they can be if near ties go either way."""
        rows = codes * self.scale + self.offset
        model = simulate(self.reference, rows)
        hardware = self.design.decode(self.hardware.run(codes))
        self.largest = max(self.largest, float(np.abs(model).max()))
        distances = self._distances(Interval(model, model), hardware)
        if not self.margins:
            return distances, distances
        limits = self._distances(enclose(self._prepared, self.margins, rows), hardware)
        return distances, np.maximum(distances, limits)

    def _distances(self, model: Interval, hardware: Array) -> Array:
        """Where a decision is right, its distance is minus the model's lead, which draws a search toward near ties."""
        distances = np.empty((len(hardware), len(self.claims)))
        for place, claim in enumerate(self.claims):
            low = model.low[:, claim.columns]
            high = model.high[:, claim.columns]
            given = hardware[:, claim.ports]
            if claim.kind == "value":
                distances[:, place] = np.maximum(given - low, high - given)[:, 0]
                continue
            low = _against_zero(low)
            high = _against_zero(high)
            is_picked = _picks(claim, given)[:, None] == np.arange(low.shape[1])
            picked = np.where(is_picked, low, -np.inf).max(axis=1)
            best_other = np.where(is_picked, -np.inf, high).max(axis=1)
            distances[:, place] = best_other - picked
        return distances


def _picks(claim: Claim, given: Array) -> Array:
    """The hardware's decisions."""
    if claim.kind == "index":
        return given[:, 0]
    if claim.kind == "label":
        return given[:, 0] > claim.middle
    return _against_zero(given).argmax(axis=1)


class BoxBounder:
    """Sound limits on those distances over boxes of input codes."""

    def __init__(
        self,
        design: IntegerNetlist,
        reference: Netlist,
        claims: Sequence[Claim],
        samples: Array,
        margins: Mapping[str, float] | None = None,
    ) -> None:
        graph = PairedGraph(design, reference, samples, margins or {})
        decoded = graph.hardware.scaled(*np.array([(port.scale, port.offset) for port in design.outputs]).T)
        self.values = [place for place, claim in enumerate(claims) if claim.kind == "value"]
        ports, columns = (
            np.array([getattr(claims[v], each)[0] for v in self.values], int) for each in ("ports", "columns")
        )
        signals = [decoded[ports].plus(graph.model[columns], -1)] if self.values else []
        self.count = len(claims)
        self.decisions = {}
        for place, claim in enumerate(claims):
            if claim.kind != "value":
                model = _with_zero(graph.model[claim.columns])
                hardware = _with_zero(_scores(graph, decoded, claim))
                if model.size != hardware.size:
                    raise Unsupported("a decision whose scores are not the model's")
                self.decisions[place] = sum(each.size for each in signals), model.size
                signals += [model, hardware.scaled(_common_scale(model.samples, hardware.samples))]
        outputs = joined(signals)
        self.propagate = Propagator(make_layers(graph, outputs), outputs, len(design.inputs))
        width = self.propagate.width
        terms = width * (width + outputs.size + sum(size**2 for _, size in self.decisions.values()))
        if terms > _MOST_TERMS:
            raise Unsupported("a network of this size")
        self.batch = max(_TERMS_PER_BATCH // terms, 2)

    def __call__(self, low: Array, high: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The limits, with the shape (box, claim). And for the claim whose limit counts most by `weights`: the input
        on which to split each box, and the corner at which its linear part is largest."""
        forms, shares = self.propagate(low, high)
        boxes = np.arange(len(low))
        count = low.shape[1]
        limits = np.zeros((self.count, len(low)))
        terms = np.zeros((self.count, *forms.terms.shape[1:]))
        least, most = (end[: len(self.values)] for end in forms.ends())
        limits[self.values] = np.maximum(-least, most)
        terms[self.values] = forms.terms[: len(self.values)] * np.where(most > -least, 1, -1)[..., None]
        for place, (start, size) in self.decisions.items():
            model, hardware = (AffineForms(*(part[at : at + size] for part in forms)) for at in (start, start + size))
            limits[place], terms[place] = _lead_at_a_change(model, hardware)
        worst = terms[(limits * weights[:, None]).argmax(axis=0), boxes]
        looseness = np.einsum("bs,sbi->bi", np.abs(worst[:, 1 + count :]), shares) + np.abs(worst[:, 1 : 1 + count]) / 8
        splits = np.where(high > low, looseness + 1e-200 * (high - low), -1).argmax(axis=1)
        return (
            np.nan_to_num(limits.T, nan=np.inf, posinf=np.inf),
            splits,
            np.where(worst[:, 1 : 1 + count] > 0, high, low),
        )


def _with_zero(scores: AffineSignal) -> AffineSignal:
    return scores if scores.size > 1 else scores.mapped(np.array([[0], [1]]))


def _scores(graph: PairedGraph, decoded: AffineSignal, claim: Claim) -> AffineSignal:
    """What the hardware decides from: the inputs of its arg max, or a sum less its threshold."""
    output = decoded[claim.ports]
    if claim.kind == "scores":
        return output
    weights = dict(zip(output.weights.indices.tolist(), output.weights.data.tolist(), strict=True))
    offset = weights.pop(0, 0.0)
    if len(weights) == 1:
        ((number, gain),) = weights.items()
        unit = graph.units[number]
        if isinstance(unit, ArgMaxUnit) and claim.kind == "index" and (gain, offset) == (1, 0):
            return unit.scores
        if isinstance(unit, Staircase):
            values = gain * unit.values + offset
            is_yes = values > claim.middle if claim.kind == "label" else values == 1
            changes = np.flatnonzero(np.diff(is_yes))
            if len(changes) == 1 and (claim.kind == "label" or set(values) == {0, 1}):
                sign = 1 if is_yes[-1] else -1
                return unit.steps.x.scaled(sign, -sign * (unit.steps.starts[changes[0] + 1] - 0.5))
    raise Unsupported("a decision that is neither an arg max nor a threshold")


def _common_scale(model: Array, hardware: Array) -> float:
    """Any factor above zero gives a sound limit, and the one that fits gives a tight one."""
    p, q = (each - each.mean(axis=0) for each in (model, hardware))
    scale = (p * q).sum() / max((q * q).sum(), 1e-300)
    return float(scale) if scale > 0 else 1.0


def _lead_at_a_change(model: AffineForms, hardware: AffineForms) -> tuple[Array, Array]:
    """If the model's best is i and the hardware's is j, the hardware's score of i is no higher than that of j. So the
    model's gap between them is at most the error in that gap."""

    def gaps(scores: AffineForms) -> AffineForms:
        error = scores.error + SLACK * np.abs(scores.terms).sum(axis=2)
        terms = scores.terms[:, None] - scores.terms
        error = error[:, None] + error
        return AffineForms(terms.reshape(-1, *terms.shape[2:]), error.reshape(-1, error.shape[2]))

    size, boxes = model.error.shape
    wanted = gaps(model)
    given = gaps(hardware)
    errors = AffineForms(wanted.terms - given.terms, wanted.error + given.error)
    lead, own_lead, error = (each.ends()[1].reshape(size, size, boxes) for each in (wanted, given, errors))
    is_possible = ~(lead.min(axis=1) < 0)[:, None] & ~(own_lead.min(axis=1) < 0) & ~np.eye(size, dtype=bool)[..., None]
    limits = np.where(is_possible, np.minimum(lead, error), 0).reshape(-1, boxes)
    return limits.max(axis=0), errors.terms[limits.argmax(axis=0), np.arange(boxes)]
