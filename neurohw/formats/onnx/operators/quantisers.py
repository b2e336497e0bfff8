"""The operators of models that are already quantised: QuantizeLinear pairs, and QONNX's."""

from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper

from neurohw.errors import InputError
from neurohw.formats.onnx.node import Node, operator
from neurohw.formats.onnx.operators.elementwise import along_axis
from neurohw.formats.onnx.signal import Signal
from neurohw.formats.onnx.tracer import Tracer
from neurohw.netlist import Extremum, Format, Input, Join, Net, Quantise, Rounding, Scale, Select
from neurohw.netlist.number_format import code_range, has_true_ties
from neurohw.netlist.values import Array

QUANTISERS = frozenset({"BipolarQuant", "DequantizeLinear", "IntQuant", "Quant", "QuantizeLinear", "Trunc"})
"""These are applied to constants here too, as the runtime would round each weight to float32."""

_QONNX_ROUNDING = {
    "ROUND": Rounding.HALF_EVEN,
    "HALF_EVEN": Rounding.HALF_EVEN,
    "HALF_UP": Rounding.HALF_AWAY,
    "FLOOR": Rounding.FLOOR,
    "CEIL": Rounding.CEILING,
    "DOWN": Rounding.TOWARD_ZERO,
}


def _snapped(x: Signal, scale: Array, zero: Array, codes: Format) -> Signal:
    """`x` on the grid `scale * (code - zero)`."""
    if np.ptp(scale) == np.ptp(zero) == 0:
        step = float(scale.flat[0])
        return x.each(x.tracer.round_to, codes.replace(scale=step, offset=0.0 - step * float(zero.flat[0])))
    scale = scale.astype(float)
    return x.scaled(1 / scale, zero).each(x.tracer.round_to, codes).scaled(scale, -scale * zero)


def _linear_parameters(node: Node) -> list[Array]:
    """The scale and the zero point, shaped to broadcast."""
    x = node.inputs[0]
    axis = node.get("axis", 1)

    def spread(parameter: Array) -> Array:
        if parameter.size == 1:
            return parameter.reshape(())
        block = node.get("block_size")
        if block:
            return np.take(parameter, np.arange(x.shape[axis]) // block, axis)
        return along_axis(parameter, axis, x.ndim)

    return [spread(node.constant(1)), spread(node.constant(2, default=0).astype(float))]


def _grid(codes: Format, scale: Array, zero: Array) -> Format | None:
    """The real values of these codes, if one scale and one zero point serve the whole tensor."""
    if scale.size > 1 or zero.size > 1 or not 0 < scale.item() < np.inf:
        return None
    return Format(low=codes.low, high=codes.high, scale=scale.item(), offset=0.0 - scale.item() * zero.item())


def _is_on_grid(tracer: Tracer, net: Net, grid: Format) -> bool:
    """Whether the net only passes on values that were rounded to that grid."""
    cell = tracer.driver(net)
    if isinstance(cell, Select | Extremum | Join):
        return all(_is_on_grid(tracer, tracer.nets[source], grid) for source in cell.inputs)
    if isinstance(cell, Scale) and cell.gain.size == cell.offset.size == 1:
        port = tracer.driver(tracer.source(net))
        is_dequantised = (cell.gain[0], cell.offset[0]) == (grid.scale, grid.offset)
        return is_dequantised and isinstance(port, Input) and port.stands_for == grid
    return isinstance(cell, Quantise) and cell.format.replace(rounding=grid.rounding) == grid


@operator("QuantizeLinear")
def _quantise_linear(node: Node) -> Any:
    x = node.inputs[0]
    scale, zero = _linear_parameters(node)
    unstated = np.zeros((), helper.tensor_dtype_to_np_dtype(node.get("output_dtype") or TensorProto.UINT8))
    dtype = node.constant(2, default=unstated).dtype
    if "int" not in dtype.name:
        raise InputError(f"quantises to {dtype.name}. Quantise the model to integers.")
    low = int(ml_dtypes.iinfo(dtype).min)
    high = int(ml_dtypes.iinfo(dtype).max)
    if not isinstance(x, Signal):
        return np.clip(np.rint(x / scale) + zero, low, high).astype(np.int64).astype(dtype)
    grid = _grid(Format(low=low, high=high), scale, zero)
    if grid is not None and _is_on_grid(x.tracer, x.net, grid):
        # Quantisers repeat a pair after a Pad, whose zeros must stay a view for a convolution to take them up.
        result = x.scaled(1 / scale.astype(float), zero)
        x.tracer.dequantised[result] = grid, x
        x.tracer.whole.add(result.net.name)
        return result
    # The zero point is added after rounding, so an odd one must not decide which way a tie goes.
    decides_ties = (zero % 2).any() and has_true_ties(scale)
    inner_zero = np.zeros(1) if decides_ties or np.ptp(zero) else zero
    added_later = zero - inner_zero
    ends = {"low": low - int(added_later.max()), "high": high - int(added_later.min())}
    codes = Format(**ends, rounding=Rounding.HALF_EVEN)
    result = _snapped(x, scale, inner_zero, codes).scaled(1 / scale.astype(float), zero)
    if np.ptp(zero):
        result = result.apply("clip", low, high)
    x.tracer.whole.add(result.net.name)
    return result


@operator("DequantizeLinear")
def _dequantise_linear(node: Node) -> Any:
    x = node.inputs[0]
    scale, zero = _linear_parameters(node)
    scale = scale.astype(float)
    if not isinstance(x, Signal):
        return (x.astype(float) - zero) * scale
    if x in x.tracer.dequantised:
        grid, values = x.tracer.dequantised[x]
        if grid == _grid(grid, scale, zero):
            return values
    port = x.tracer.driver(x.net)
    if isinstance(port, Input) and port.format:
        x.tracer.replace_driver(x.net, stands_for=_grid(port.format, scale, zero))
    return x.scaled(scale, -scale * zero)


def _bipolar(x: Any) -> Any:
    return x.apply("sign") if isinstance(x, Signal) else np.where(x >= 0, 1.0, -1.0)


@operator("BipolarQuant")
def _bipolar_quant(node: Node) -> Any:
    return _bipolar(node.inputs[0]) * node.constant(1).astype(float)


def _width(widths: Array) -> int:
    if np.ptp(widths) or widths.flat[0] not in range(1, 33):
        raise InputError("needs one whole bit width from 1 to 32. Give the whole tensor one width.")
    return int(widths.flat[0])


def _codes(node: Node, width: int, default_mode: str) -> Format:
    mode = node.get("rounding_mode", default_mode).upper()
    if mode not in _QONNX_ROUNDING:
        raise InputError(f"has the rounding mode {mode}. Use one of {', '.join(_QONNX_ROUNDING)}.")
    signed = node.get("signed", 1)
    narrow = node.get("narrow", 0)
    low, high = code_range(width, signed)
    low, high = (low + narrow, high) if signed else (low, high - narrow)
    return Format(low=low, high=high, rounding=_QONNX_ROUNDING[mode])


def _on_grid(x: Any, scale: Array, zero: Array, codes: Format) -> Any:
    if isinstance(x, Signal):
        return _snapped(x, scale, zero, codes)
    # The division is in the file's own type, so that each weight gets the code it was trained with.
    return (codes.encode((x / scale + zero).astype(float)) - zero.astype(float)) * scale.astype(float)


@operator("Quant", "IntQuant")
def _quant(node: Node) -> Any:
    x = node.inputs[0]
    scale = node.constant(1)
    zero = node.constant(2)
    width = _width(node.constant(3))
    if width == 1 and node.get("signed", 1):
        return (_bipolar(x / scale + zero) - zero) * scale.astype(float)
    return _on_grid(x, scale, zero, _codes(node, width, "ROUND"))


@operator("Trunc")
def _trunc(node: Node) -> Any:
    """Rounds to the input's grid, and drops low bits. The first version neither saturates nor rescales."""
    scale = node.constant(1).astype(float)
    zero = node.constant(2).astype(float)
    x = _on_grid(node.inputs[0], scale, zero, Format.fixed(32, rounding=Rounding.HALF_EVEN))
    if len(node.inputs) == 5:
        step = 2.0 ** (_width(node.constant(3)) - _width(node.constant(4)))
        kept = _on_grid(x, scale * step, zero / step, _codes(node, 32, "FLOOR"))
        return kept / step + (zero / step - zero) * scale
    output_scale = node.constant(4).astype(float)
    step = 2.0 ** np.rint(np.log2(output_scale / scale))
    kept = _on_grid(x, scale * step, zero / step, _codes(node, _width(node.constant(5)), "FLOOR"))
    return kept * (output_scale / (scale * step))
