"""An integer netlist under construction, with the range and sample codes of each net."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurohw.fixed.calibration import by_channel
from neurohw.integer.cells import MAX_WIDTH, Narrow
from neurohw.integer.ranges import Range, cell_range, loop_range
from neurohw.netlist import Add, Builder, Cell, Constant, Join, Mac, MatMul, Net, Netlist, Product, Reduce, Rounding
from neurohw.netlist.values import Array, Shape, per_unit


@dataclass(frozen=True)
class Coded:
    """Real values `scale * code + offset`, held as the codes on an integer net. A constant has scale 0.

    `exact` values lie on a grid that the user's netlist sets, rather than one that the quantiser chose.
    """

    net: Net
    scale: Array
    offset: Array
    exact: bool

    def scaled(self, gain: Array | float, offset: Array | float = 0.0) -> "Coded":
        return replace(self, scale=self.scale * gain, offset=self.offset * gain + offset)

    def nearest_codes(self, values: Array, codes: Range, rounding: Rounding = Rounding.HALF_EVEN) -> Array:
        steps = np.divide(values - self.offset, self.scale, out=np.zeros(values.shape), where=self.scale != 0)
        return np.clip(rounding.round(steps), *codes).astype(np.int64)


class HeldValue(NamedTuple):
    """Real values `scale * code + offset`, on a net of a finished netlist."""

    net: str
    scale: Array
    offset: Array


class Finished(NamedTuple):
    netlist: Netlist
    layers: dict[str, str]
    """For each MAC that holds a layer's weights, the name of that layer."""
    wishes: dict[str, str]
    """The name that was asked for each cell."""
    held: dict[str, HeldValue]
    """Those of the values given to `finish` that the netlist holds."""


def compact(parameter: Array, shape: Shape) -> Array:
    """The shortest form of a per-unit parameter: one row, one for each channel or one for each unit."""
    for count in (1, shape[0]):
        short = parameter[:: len(parameter) // count]
        if (per_unit(short, len(parameter)) == parameter).all():
            return short
    return parameter


def _absorbing(total: Cell, gain: Array, bias: Array) -> dict[str, Any] | None:
    """The fields with which the cell `total` gives `gain * total + bias`, if it is a sum that can."""
    if (np.abs(gain) > 1).any():
        return None
    if isinstance(total, Mac):
        rows = total.weights.shape[0]
        if rows % len(gain) or rows % len(bias):
            return None
        gain = per_unit(gain, rows)
        return {
            "weights": total.weights * gain[:, None],
            "bias": gain * per_unit(total.bias, rows) + per_unit(bias, rows),
        }
    is_plain_sum = isinstance(total, Reduce | MatMul) and (gain == 1).all()
    if not (is_plain_sum or isinstance(total, Add)):
        return None
    assert isinstance(total, Add | Reduce | MatMul)
    rows = lcm(len(gain), len(bias), len(total.bias))
    changes = {"bias": per_unit(gain, rows) * per_unit(total.bias, rows) + per_unit(bias, rows)}
    if isinstance(total, Add):
        rows = lcm(len(gain), len(total.gains))
        changes["gains"] = per_unit(gain, rows)[:, None] * per_unit(total.gains, rows)
    return changes


class IntegerBuilder:
    """Adds integer cells. A `name` is only a wish: `finish` numbers the cells that share one."""

    def __init__(self, *, in_loop: bool = False) -> None:
        self.in_loop = in_loop
        self.builder = Builder()
        self.ranges: dict[str, Range] = {}
        self.samples: dict[str, Array] = {}
        self._wishes: dict[str, str] = {}
        self._layers: set[str] = set()
        self._rebased: dict[str, tuple[str, Array, Array]] = {}
        """For each sum that is `gain * x + bias` and takes the place of the sum x: x, the gain and the bias."""

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What `restore` needs to take back every cell added after this call."""
        return {key: copy.copy(value) for key, value in vars(self.builder).items()}, dict(self.samples)

    def restore(self, snapshot: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self.builder).update({key: copy.copy(value) for key, value in snapshot[0].items()})
        self.samples = dict(snapshot[1])

    def range(self, x: Net | Coded) -> Range:
        return self.ranges[x.name if isinstance(x, Net) else x.net.name]

    def add(self, kind: type[Cell], *inputs: Net, name: str, codes: Range | None = None, **fields: Any) -> Net:
        """Add a cell. `codes` is the range of one whose inputs do not give it: an input or an open delay."""
        net = self._place(kind, inputs, name, fields)
        cell = self.builder.driver(net)
        find_range = loop_range if self.in_loop else cell_range
        codes = codes or find_range(cell, [self.range(x) for x in inputs])
        if getattr(cell, "window", None):
            # The borders of a map reach less far, which must not give them shifts, limits or biases of their own.
            codes = Range(by_channel(np.min, codes.low, net.shape), by_channel(np.max, codes.high, net.shape))
        self.ranges[net.name] = codes
        if inputs and type(cell).evaluate is not Cell.evaluate and all(x.name in self.samples for x in inputs):
            samples = [self.samples[x.name] for x in inputs]
            if isinstance(cell, Mac) and not cell.window and np.abs(self.ranges[net.name]).max() < 2**40:
                # NumPy multiplies float matrices many times faster, and sums this small stay exact.
                samples = [samples[0].astype(float)]
            self.samples[net.name] = cell.evaluate(*samples).astype(np.int64, copy=False)
        return net

    def _place(self, kind: type[Cell], inputs: Sequence[Net], wish: str, fields: dict[str, Any]) -> Net:
        net = self.builder.add(kind, *inputs, name=self.builder.fresh_name(wish), **fields)
        self._wishes[net.name] = wish
        self._rebased.pop(net.name, None)
        return net

    def constant(self, values: Array, name: str) -> Net:
        net = self.add(Constant, name=name, values=values)
        if self.samples:
            self.samples[net.name] = np.broadcast_to(values.ravel(), (len(next(iter(self.samples.values()))), net.size))
        return net

    def join(self, nets: Sequence[Net], name: str) -> Net:
        return nets[0] if len(nets) == 1 else self.add(Join, *nets, name=name)

    def sources(self, net: Net) -> list[Net]:
        """The inputs of the cell that drives `net`."""
        return [Net(self.builder, name, (len(self.ranges[name].low),)) for name in self.builder.driver(net).inputs]

    def mac(self, x: Net, weights: Any, name: str, **fields: Any) -> Net:
        """A MAC that leaves out the parts of a joined input that it gives no weight, so that they can be pruned."""
        if isinstance(self.builder.driver(x), Join) and fields.get("window") is None:
            parts = self.sources(x)
            is_used = (weights != 0).sum(axis=0) > 0
            part_of = np.repeat(np.arange(len(parts)), [part.size for part in parts])
            kept = np.unique(part_of[is_used])
            if 0 < len(kept) < len(parts):
                x = self.join([parts[index] for index in kept], self._wishes[x.name])
                weights = weights[:, np.isin(part_of, kept)]
        return self.whole_mac(x, weights, name, **fields)

    def whole_mac(self, x: Net, weights: Any, name: str, **fields: Any) -> Net:
        """A MAC that reads all of its input, whatever its weights are."""
        self._layers.add(name)
        return self.add(Mac, x, name=name, weights=weights, **fields)

    def is_sum(self, net: Net) -> bool:
        """Whether a constant can be added to `net` at no cost."""
        return isinstance(self.builder.driver(net), Mac | Add | Reduce | MatMul)

    def is_wide(self, net: Net) -> bool:
        """Whether `net` holds sums or products with all their bits."""
        return self.is_sum(net) or isinstance(self.builder.driver(net), Product)

    def affine(self, x: Net, gain: ArrayLike, bias: ArrayLike, name: str) -> Net:
        """`gain * x + bias` in integers. A sign and a bias go into the sum that drives `x`."""
        gain = compact(np.broadcast_to(gain, x.size), x.shape)
        bias = compact(np.broadcast_to(bias, x.size), x.shape)
        if (gain == 1).all() and not bias.any():
            return x
        scaling = Add(name=name, inputs=[x.name], shapes=[x.shape], gains=gain[:, None], bias=bias)
        total = self.builder.driver(x)
        changes = _absorbing(total, gain, bias)
        if changes is None:
            return self.add(Add, x, name=f"{name}_scaled", shapes=scaling.shapes, gains=scaling.gains, bias=bias)
        # The new sum's range and samples follow from the old one's, which is far quicker than summing again.
        codes = cell_range(scaling, [self.range(x)])
        wish = self._wishes[x.name]
        net = self._place(type(total), self.sources(x), wish, total.parameters_by_name | changes)
        self._rebased[net.name] = x.name, gain, bias
        self.ranges[net.name] = codes
        if x.name in self.samples:
            self.samples[net.name] = scaling.evaluate(self.samples[x.name])
        return net

    def narrow(
        self,
        x: Net,
        shift: ArrayLike,
        low: ArrayLike | None,
        high: ArrayLike | None,
        name: str,
        *,
        rounding: Rounding = Rounding.FLOOR,
        clips: tuple[bool, bool] = (False, False),
    ) -> Net:
        """Shift and saturate. `clips` says at which ends saturation is an error, and so worth reporting."""
        shift = np.broadcast_to(shift, x.size)
        reach = rounding.shift_right(np.stack(self.range(x)), shift)
        limit = 1 << MAX_WIDTH - 2
        least = np.broadcast_to(-limit if low is None else low, x.size)
        most = reach[1] if high is None else high
        least = np.minimum(reach[0], most) if low is None else least
        most = np.maximum(most, least)
        if not (self.in_loop or shift.any()) and Range(least, most).covers(Range(*reach)):
            return x
        shift, least, most = (compact(each, x.shape) for each in (shift, least, most))
        return self.add(Narrow, x, name=name, rounding=rounding, shift=shift, low=least, high=most, clips=clips)

    def finish(self, outputs: Sequence[Net], values: Mapping[str, Coded] | None = None, **fields: Any) -> "Finished":
        """The netlist of the cells that the outputs need."""
        live = self.builder.build(*outputs).replace(scores=None).pruned()
        names = self._final_names(live)
        cells = [cell.replace(name=names[cell.name], inputs=[names[net] for net in cell.inputs]) for cell in live.cells]
        sums = {names[cell.name]: self._wishes[cell.name] for cell in live.cells if isinstance(cell, Mac)}
        layers = {net: wish for net, wish in sums.items() if wish in self._layers}
        netlist = Netlist(cells=cells, outputs=[names[net.name] for net in outputs], **fields)
        wishes = {name: self._wishes[net] for net, name in names.items()}
        return Finished(netlist, layers, wishes, self._held(values or {}, names))

    def _final_names(self, live: Netlist) -> dict[str, str]:
        """The first cell with each wish gets it. The others get a number, but no name that is wished for."""
        firsts = {self._wishes[cell.name]: cell.name for cell in reversed(live.cells)}
        namer = Builder()
        names = {net: namer.constant(0, name=wish).name for wish, net in firsts.items()}
        for cell in live.cells:
            if cell.name not in names:
                names[cell.name] = namer.constant(0, name=namer.fresh_name(self._wishes[cell.name])).name
        return names

    def _held(self, values: Mapping[str, Coded], names: Mapping[str, str]) -> dict[str, HeldValue]:
        """`names` has the cells that are left. A sum that is gone may live on with another sign and bias."""
        codings: dict[str, tuple[str, Array, Array]] = {}
        for net, name in names.items():
            # Each code of `net` is `gain * code + bias` of one on `name`.
            gain = np.ones(len(self.ranges[net].low))
            bias = np.zeros(len(gain))
            codings[net] = name, gain, bias
            while net in self._rebased:
                net, sign, added = self._rebased[net]
                gain = per_unit(sign, len(gain)) * gain
                bias = per_unit(sign, len(gain)) * (bias - per_unit(added, len(gain)))
                codings.setdefault(net, (name, gain, bias))
        held = {}
        for source, x in values.items():
            if x.net.name in codings:
                name, gain, bias = codings[x.net.name]
                held[source] = HeldValue(name, x.scale * gain, x.scale * bias + x.offset)
        return held
