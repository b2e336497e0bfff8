"""Operators with state: resource variables, the fused LSTM, and SVDF."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from neurohw.errors import InputError
from neurohw.formats.onnx.operators.recurrent import weighted
from neurohw.formats.onnx.recurrence import recur
from neurohw.formats.onnx.signal import Signal, concatenate
from neurohw.formats.tflite.call import Call, activated, onnx, translates
from neurohw.formats.tflite.operators.layers import note_dynamic_range
from neurohw.formats.tflite.rounding import Grid, Multiplier
from neurohw.netlist.values import Array

Step = Callable[[Signal, Signal, Signal], list[Signal]]
"""From an input, the output before it and the cell, to the next output and the next cell."""

# The places of an LSTM's inputs. Each of the first three has one for each gate.
_WEIGHTS, _RECURRENT, _BIASES = 1, 5, 12
_ADMIT, _FORGET, _CANDIDATE, _EMIT = range(4)
_PEEPHOLES = {_ADMIT: 9, _FORGET: 10, _EMIT: 11}
_PROJECTION, _PROJECTION_BIAS, _OUTPUT, _CELL, _FORGET_NORM = 16, 17, 18, 19, 21

_SUMS = Grid.signed(16, 2.0**-12)
_GATES = Grid.signed(16, 2.0**-15)
"""The formats within the integer kernel of an LSTM."""


@translates("CALL_ONCE")
def _call_once(call: Call) -> list[Any]:
    call.translation.initialise(call.translation.graphs[call.option("InitSubgraphIndex")])
    return []


@translates("VAR_HANDLE")
def _handle(call: Call) -> tuple[bytes, bytes]:
    return call.option("Container") or b"", call.option("SharedName") or b""


@translates("READ_VARIABLE")
def _read(call: Call) -> Any:
    return call.translation.read(call.inputs[0], call.output.shape)


@translates("ASSIGN_VARIABLE")
def _assign(call: Call) -> list[Any]:
    call.translation.assign(*call.inputs)
    return []


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(call: Call) -> Signal:
    """A layer of several steps starts each sample from rest. One of a single step is a stream, and keeps its state."""
    if call.optional(_FORGET_NORM) is not None or call.option("DiagonalRecurrentTensors"):
        raise InputError("has layer norms or diagonal recurrent weights. Use a plain LSTM, or export it to ONNX.")
    is_time_first = call.option("TimeMajor")
    x = call.inputs[0] if is_time_first else call.inputs[0].swapaxes(0, 1)
    length, batch, _ = x.shape
    cells, outputs = call.constant(_RECURRENT + _FORGET).shape
    shapes = {call.operator.inputs[_OUTPUT]: (batch, outputs), call.operator.inputs[_CELL]: (batch, cells)}
    step = _integer_step(call) if call.is_quantised else _float_step(call, length)
    if length == 1:
        held = [call.translation.read(variable, shape) for variable, shape in shapes.items()]
        following = step(x[0], *held)
        for variable, value in zip(shapes, following, strict=True):
            call.translation.assign(variable, value)
        history = following[0][None]
    else:

        def one_pass(held: list[Signal], slices: list[Signal], _: list[Signal]) -> tuple[list[Signal], list[Signal]]:
            following = step(*slices, *held)
            return following, following[:1]

        _, (history,) = recur("lstm", one_pass, [np.zeros(shape) for shape in shapes.values()], [x])
        call.translation.notes.append("the LSTM starts each sample from rest, as LiteRT's does once it is reset")
    if call.is_quantised:
        call.translation.approximated.append(call.kind)
    else:
        note_dynamic_range(call, _WEIGHTS + _FORGET)
    return history if is_time_first else history.swapaxes(0, 1)


def _sigmoid_gates(call: Call) -> list[int]:
    """A coupled LSTM admits what it forgets, and so has no gate for that."""
    return [gate for gate in (_ADMIT, _FORGET, _EMIT) if call.optional(_WEIGHTS + gate) is not None]


def _apart(x: Signal, gates: list[int]) -> dict[int, Signal]:
    return dict(zip(gates, map(x.view, np.split(x.indices, len(gates), axis=1)), strict=True))


def _float_step(call: Call, length: int) -> Step:
    has_peepholes = call.optional(_PEEPHOLES[_FORGET]) is not None
    limit = call.option("CellClip")
    # Through a tanh the cell grows by less than 1 in each step.
    is_clipped = limit > 0 and not (call.activation == "TANH" and 1 < length <= limit)

    def step(x: Signal, h: Signal, c: Signal) -> list[Signal]:
        def sums(stem: str, gates: list[int], *others: tuple[Signal, Any]) -> Signal:
            weights, recurrent, biases = (
                np.concatenate([call.constant(first + gate) for gate in gates])
                for first in (_WEIGHTS, _RECURRENT, _BIASES)
            )
            return weighted(stem, biases, (x, weights), (h, recurrent), *others)

        def peeping(gate: int, cell: Signal) -> Signal:
            return sums("gates", [gate], (cell, sparse.diags_array(call.constant(_PEEPHOLES[gate])))).apply("sigmoid")

        if has_peepholes:
            gates = {gate: peeping(gate, c) for gate in _sigmoid_gates(call) if gate != _EMIT}
        else:
            gates = _apart(sums("gates", _sigmoid_gates(call)).apply("sigmoid"), _sigmoid_gates(call))
        candidate = activated(sums("candidate", [_CANDIDATE]), call.activation)
        admit = gates[_ADMIT] if _ADMIT in gates else 1 - gates[_FORGET]
        c = gates[_FORGET] * c + admit * candidate
        if is_clipped:
            c = c.apply("clip", -limit, limit)
        emit = peeping(_EMIT, c) if has_peepholes else gates[_EMIT]
        return [_projected(call, emit * activated(c, call.activation)), c]

    return step


def _projected(call: Call, h: Signal) -> Signal:
    if call.optional(_PROJECTION) is None:
        return h
    bias = call.optional(_PROJECTION_BIAS)
    h = onnx("MatMul", h, call.constant(_PROJECTION).T) + (0 if bias is None else bias)
    limit = call.option("ProjClip")
    return h.apply("clip", -limit, limit) if limit > 0 else h


def _integer_step(call: Call) -> Step:
    if call.optional(_PEEPHOLES[_FORGET]) is not None or call.optional(_PROJECTION) is not None:
        raise InputError("is quantised, and has peepholes or a projection. Give the float model.")
    if call.tensor(0).type != "int8" or len(call.operator.intermediates) != 5:
        raise InputError("is quantised, but not to int8 with a cell of int16. Give the float model.")
    order = [*_sigmoid_gates(call), _CANDIDATE]
    hidden = Grid.of(call.graph.tensors[call.operator.intermediates[4]])
    cell = Grid.signed(16, float(2.0 ** np.rint(np.log2(call.grid(_CELL).scale))))
    limit = min(int(call.option("CellClip") / cell.scale), cell.high)
    clipped = replace(cell, low=-limit, high=limit) if limit > 0 else cell

    def part(stem: str, x: Signal, step: float, first: int, biases: Array) -> Signal:
        """One of the two sums behind the gates, each of which the kernel rounds by itself."""
        codes = np.concatenate([call.codes(first + gate) for gate in order])
        ratios = [step * call.grid(first + gate).scale / _SUMS.scale for gate in order]
        multiplier = Multiplier.of(np.repeat(ratios, len(codes) // len(order)))
        steps = multiplier.value * _SUMS.scale
        return _SUMS.snapped(weighted(stem, biases * steps, (x, codes * steps[:, None] / step)), multiplier.lean)

    def step(x: Signal, h: Signal, c: Signal) -> list[Signal]:
        biases = np.concatenate([call.codes(_BIASES + gate) for gate in order])
        recalled = part("recall", h, call.grid(_OUTPUT).scale, _RECURRENT, 0 * biases)
        sums = _SUMS.snapped(part("gates", x, call.grid(0).scale, _WEIGHTS, biases) + recalled)
        size = c.shape[1]
        gates = _apart(_GATES.snapped(sums[:, :-size].apply("sigmoid")), order[:-1])
        candidate = _GATES.snapped(sums[:, -size:].apply("tanh"))
        admit = gates[_ADMIT] if _ADMIT in gates else _GATES.high * _GATES.scale - gates[_FORGET]
        c = clipped.snapped(cell.snapped(gates[_FORGET] * c) + cell.snapped(admit * candidate))
        # The kernel keeps all of this product, which would double the width of its multiplier.
        h = hidden.snapped(_GATES.snapped(gates[_EMIT] * _GATES.snapped(c.apply("tanh"))))
        output = call.grid(_OUTPUT)
        return [h if output == hidden else output.from_codes(hidden.to_codes(h)), c]

    return step


@translates("SVDF")
def _svdf(call: Call) -> Signal:
    """A bank of filters over the features, each followed by a filter in time. `Rank` of them add up to a unit."""
    x = call.inputs[0]
    filters, memory = call.constant(2).shape
    units = filters // call.option("Rank")
    has_bias = call.optional(3) is not None
    variable = call.operator.inputs[4]
    # The state is a value short, as the oldest is dropped before it is read.
    past = call.translation.read(variable, (x.shape[0], filters, memory - 1)) if memory > 1 else None

    def filtered(newest: Signal, weights: Array, bias: Any) -> Signal:
        line = newest[..., None] if past is None else concatenate([past, newest[..., None]], axis=2)
        if past is not None:
            call.translation.assign(variable, line[..., 1:])
        taps = line.reshape([x.shape[0], units, -1])
        return onnx("Conv", taps, weights.reshape(units, 1, -1), bias + np.zeros(units), group=units)[..., 0]

    if not call.is_quantised:
        features = onnx("MatMul", x, call.constant(1).T)
        note_dynamic_range(call, 1)
        return call.finished(filtered(features, call.constant(2), call.constant(3) if has_bias else 0))
    state = call.grid(4)
    output = Grid.of(call.output)
    first = Multiplier.of(np.float32(call.grid(0).scale * call.grid(1).scale) / np.float32(state.scale))
    second = Multiplier.of(np.float32(state.scale * call.grid(2).scale) / np.float32(output.scale))
    features = onnx("MatMul", x, call.codes(1).T * first.value * state.scale / call.grid(0).scale)
    step = second.value * output.scale
    bias = call.codes(3) * step if has_bias else 0
    # The integer kernel saturates to its type, and leaves the activation to that.
    sums = filtered(state.snapped(features, first.lean), call.codes(2) * step / state.scale, bias)
    return output.snapped(sums, second.lean)
