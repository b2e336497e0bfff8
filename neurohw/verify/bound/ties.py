"""What a runtime may do at a model's quantisers.

It computes in float32, in an order of its own, so a value that is all but a tie may be rounded either way. That is a
whole step, which later layers pass on. Each quantiser therefore gets a margin, and its input counts as anywhere within
that of its exact value.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neurohw.netlist import (
    Activation,
    Cell,
    Choose,
    Constant,
    Extremum,
    Format,
    Gate,
    Input,
    Join,
    Mac,
    Netlist,
    Product,
    Quantise,
    Scale,
    Select,
)
from neurohw.netlist.values import Array
from neurohw.verify.bound.shapes import Unsupported, follow

_UNIT_ROUNDOFF = 2.0**-24
_SCALINGS, _FUNCTION_ROUNDINGS = 4, 16
"""The roundings allowed for applying scales and zero points, and for a function such as tanh."""
_RISING = ("relu", "clip", "step", "sign", "tanh", "sigmoid", "softsign", "softplus", "erf", "exp", "sqrt", "log")
_BOUNDED = ("tanh", "sigmoid", "softsign", "erf", "sin", "cos")


class Rounding32(NamedTuple):
    """A net's values are within `size` of zero, and float32 gives them to within `error`.

    If all are multiples of a power of two, that is `grid`; otherwise it is zero.
    """

    size: float
    error: float
    grid: float

    @classmethod
    def after(cls, size: float, error: float, grid: float, roundings: float) -> "Rounding32":
        """Sums and products are exact while they fit in the 24 bits of a float32."""
        if not error and size * _UNIT_ROUNDOFF < grid:
            return cls(size, 0, grid)
        return cls(size, error + roundings * _UNIT_ROUNDOFF * size, 0)


def _grid_of(*values: Array | float) -> float:
    """The largest power of two that divides all."""
    numbers = np.concatenate([np.ravel(each) for each in values]).astype(float)
    fractions, exponents = np.frexp(numbers[numbers != 0])
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return float(np.ldexp(digits & -digits, exponents - 53).min(initial=2.0**64))


def _on_format(format: Format) -> Rounding32:
    size = max(abs(code * format.scale + format.offset) for code in (format.low, format.high))
    return Rounding32.after(size, 0, _grid_of(format.scale, format.offset), _SCALINGS)


def _margin(x: Rounding32, format: Format) -> float:
    divides_exactly = np.frexp(format.scale)[0] == 0.5
    grid = min(x.grid, _grid_of(format.offset)) if divides_exactly else 0
    # Beyond the format's ends nothing is a tie, so only values of its own size are scaled inexactly.
    size = min(x.size, _on_format(format).size + format.scale) + abs(format.offset)
    return Rounding32.after(size, x.error, grid, _SCALINGS).error


def _rounding_of(cell: Cell, given: list[Rounding32]) -> Rounding32:
    match cell:
        case Constant():
            return Rounding32.after(float(np.abs(cell.values).max()), 0, _grid_of(cell.values), 1)
        case Mac() | Scale():
            if isinstance(cell, Mac):
                weights = sparse.csr_array(cell.weights)
                bias = cell.bias
            else:
                weights = sparse.csr_array(cell.gain[:, None])
                bias = cell.offset
            (x,) = given
            gain = float(abs(weights).sum(axis=1).max())
            terms = np.diff(weights.indptr).max() + 1
            grid = min(x.grid * _grid_of(weights.data), _grid_of(bias))
            return Rounding32.after(gain * x.size + np.abs(bias).max(), gain * x.error, grid, terms + _SCALINGS)
        case Product():
            a, b = given
            return Rounding32.after(a.size * b.size, a.size * b.error + b.size * a.error, a.grid * b.grid, 1)
        case Gate() | Activation(function="step" | "sign"):
            return Rounding32(1, 0, 1)
    size, error = (max(each[field] for each in given) for field in (0, 1))
    grid = min(each.grid for each in given)
    match cell:
        case Select() | Join() | Extremum() | Choose() | Activation(function="relu"):
            return Rounding32(size, error, grid)
        case Activation(function="clip"):
            ends = np.array(cell.arguments)
            size = float(np.abs(np.clip([-size, size], *ends)).max())
            return Rounding32.after(size, error, min(grid, _grid_of(ends)), 0)
        case Activation():
            # It is taken to have no slope above two, as the usual activations have not.
            size = 1 if cell.function in _BOUNDED else max(size, 1)
            return Rounding32.after(size, 2 * error, 0, _FUNCTION_ROUNDINGS)
    # This matters only if a quantiser follows, and `tie_margins` then refuses it.
    return Rounding32(size, np.inf, 0)


def _holds_quantiser(cell: Cell) -> bool:
    body = getattr(cell, "body", None)
    return isinstance(cell, Quantise) or (body is not None and any(map(_holds_quantiser, body.cells)))


def tie_margins(netlist: Netlist, inputs: Rounding32) -> dict[str, float]:
    """For each quantiser whose input float32 may not give exactly, a limit on the error there, in real units."""
    nets: dict[str, Rounding32] = {}
    margins = {}
    for cell in netlist.order:
        given = [inputs] if isinstance(cell, Input) else [nets[net] for net in cell.inputs]
        if isinstance(cell, Input | Quantise) and cell.format:
            margins[cell.name] = _margin(given[0], cell.format)
            if not np.isfinite(margins[cell.name]):
                raise Unsupported(f"a runtime's rounding in the cells before the quantiser {cell.name!r}")
            nets[cell.name] = _on_format(cell.format)
        elif isinstance(cell, Input):
            nets[cell.name] = inputs
        elif _holds_quantiser(cell):
            raise Unsupported(f"a runtime's rounding at the quantisers within {cell.kind} cells")
        else:
            nets[cell.name] = _rounding_of(cell, given)
    return {name: margin for name, margin in margins.items() if margin}


def port_rounding(low: Array, high: Array, scale: Array, offset: Array) -> Rounding32:
    """That of the input ports' values."""
    size = float(np.abs([low * scale + offset, high * scale + offset]).max(initial=0))
    return Rounding32.after(size, 0, _grid_of(scale, offset), 1)


class Interval(NamedTuple):
    low: Array
    high: Array


def enclose(netlist: Netlist, margins: Mapping[str, float], rows: Array) -> Interval:
    """The least and the greatest outputs for each row, whichever way each quantiser rounds within its margin."""
    nets = {name: Interval(values, values) for name, values in netlist.split_inputs(rows).items()}
    for cell in netlist.order:
        given = [nets[cell.name]] if isinstance(cell, Input) else [nets[net] for net in cell.inputs]
        if isinstance(cell, Input | Quantise) and cell.format:
            margin = margins.get(cell.name, 0)
            (x,) = given
            nets[cell.name] = Interval(cell.evaluate(x.low - margin), cell.evaluate(x.high + margin))
        elif isinstance(cell, Constant):
            values = np.broadcast_to(cell.values.ravel(), (len(rows), cell.values.size)).astype(float)
            nets[cell.name] = Interval(values, values)
        elif not isinstance(cell, Input):
            nets[cell.name] = _through(cell, given)
    outputs = [nets[net] for net in netlist.outputs]
    return Interval(np.hstack([each.low for each in outputs]), np.hstack([each.high for each in outputs]))


def _through(cell: Cell, given: list[Interval]) -> Interval:
    at_low = cell.evaluate(*(each.low for each in given))
    is_open = np.any([(each.low != each.high).any(axis=1) for each in given], axis=0)
    if not is_open.any():
        return Interval(at_low, at_low)
    low = at_low.astype(float)
    high = at_low.astype(float)
    low[is_open], high[is_open] = _ends(cell, [Interval(each.low[is_open], each.high[is_open]) for each in given])
    return Interval(low, high)


def _ends(cell: Cell, given: list[Interval]) -> tuple[Array, Array]:
    """`prepare` has left every gate with its sum made already."""
    x = given[0]
    is_rising = isinstance(cell, Activation) and cell.function in _RISING
    if is_rising or isinstance(cell, Select | Join | Extremum | Gate):
        return cell.evaluate(*(each.low for each in given)), cell.evaluate(*(each.high for each in given))
    match cell:
        case Mac():
            middle = cell.evaluate((x.low + x.high) / 2)
            reach = (x.high - x.low) / 2 @ abs(cell.unrolled[0]).T
            return middle - reach, middle + reach
        case Scale():
            corners = [cell.evaluate(end) for end in x]
        case Product():
            corners = [a * b for a in x for b in given[1]]
        case Choose():
            corners = [cell.evaluate(condition, a, b) for condition in x for a, b in zip(*given[1:], strict=True)]
        case Activation():
            shape, strays = follow(cell, x.low.min(), x.high.max())
            least, most = shape.residual(x.low, x.high, 0)
            room = strays.over(0, *shape.lines(*x))[1]
            exact = cell.evaluate(x.low)
            corners = [np.where(x.low == x.high, exact, end) for end in (least - room, most + room)]
        case _:
            raise Unsupported(f"a runtime's rounding at quantisers before {cell.kind} cells")
    return np.min(corners, axis=0), np.max(corners, axis=0)
