"""A step that is repeated along a sequence: a scan cell over a fixed length, or registers in a stream."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from neurohw.errors import InputError
from neurohw.formats.onnx.assemble import tidied
from neurohw.formats.onnx.signal import Signal, as_signal, concatenate
from neurohw.formats.onnx.steps import StepTracer
from neurohw.netlist import Net, Scan
from neurohw.netlist.values import Shape

Step = Callable[[list[Signal], list[Signal], list[Signal]], tuple[list[Signal], list[Signal]]]
"""From the states, a slice of each sequence and the fixed tensors to the next states and the tensors to collect."""


def recur(
    stem: str, step: Step, states: Sequence[Any], sequences: Sequence[Signal], fixed: Sequence[Signal] = ()
) -> tuple[list[Signal], list[Signal]]:
    """The final states, and what was collected. The first axis of a sequence, and of a collection, counts steps."""
    tracer = sequences[0].tracer
    length = sequences[0].shape[0]
    if length > 1:
        return _scan(stem, step, [as_signal(tracer, x) for x in states], sequences, fixed)
    if not isinstance(tracer, StepTracer) or not tracer.is_streaming:
        finals, collected = step([as_signal(tracer, x) for x in states], [x[0] for x in sequences], list(fixed))
        return finals, [x[None] for x in collected]
    if any(isinstance(x, Signal) for x in states):
        raise InputError(
            "starts from a state that varies, and a stream has no start. Make that state a constant, or export it "
            "as both an input and an output."
        )
    held = [Signal.of(tracer.state(np.ravel(x).astype(float), name="state"), np.shape(x)) for x in states]
    finals, collected = step(held, [x[0] for x in sequences], list(fixed))
    for register, final in zip(held, finals, strict=True):
        tracer.feed(register.net, final.as_net(), enable=tracer.started(tracer.late))
    return finals, [x[None] for x in collected]


def _flat(parts: Sequence[Signal]) -> Signal:
    return concatenate([x.reshape([-1]) for x in parts], axis=0)


def _parts(whole: Signal, shapes: Sequence[Shape]) -> list[Signal]:
    """Undo `_flat` along the last axis."""
    runs = np.split(whole.indices, np.cumsum([prod(shape) for shape in shapes])[:-1], axis=-1)
    return [whole.view(run.reshape(*run.shape[:-1], *shape)) for run, shape in zip(runs, shapes, strict=True)]


def _scan(
    stem: str, step: Step, states: list[Signal], sequences: Sequence[Signal], fixed: Sequence[Signal]
) -> tuple[list[Signal], list[Signal]]:
    tracer = sequences[0].tracer
    length = sequences[0].shape[0]
    inner = StepTracer("", is_streaming=False)

    def ports(name: str, shapes: list[Shape]) -> list[Signal]:
        return _parts(Signal.of(inner.input(name, sum(map(prod, shapes))), [-1]), shapes) if shapes else []

    shapes = [x.shape for x in states]
    finals, collected = step(
        ports("state", shapes),
        ports("slice", [x.shape[1:] for x in sequences]),
        ports("fixed", [x.shape for x in fixed]),
    )
    outputs: list[Net] = [_flat(parts).as_net() for parts in (finals, collected) if parts]
    body, _ = tidied(inner.build(*outputs).replace(scores=None), [], {})
    slices = concatenate([x.reshape([length, -1]) for x in sequences], axis=1)
    inputs = [_flat(states), slices, *([_flat(fixed)] if fixed else [])]
    result = Signal.of(tracer.add(Scan, *(x.as_net() for x in inputs), name=stem, body=body, limit=length), [-1])
    size = inputs[0].indices.size
    last = _parts(result[:size], shapes)
    histories = _parts(result[size:].reshape([length, -1]), [x.shape for x in collected]) if collected else []
    # The last step of a state's history is read from the state, so a model that wants no more collects nothing.
    for place, x in enumerate(collected):
        for final, state in zip(finals, last, strict=True):
            if x.net is final.net and np.array_equal(x.indices, final.indices):
                histories[place] = result.view(np.concatenate([histories[place].indices[:-1], state.indices[None]]))
    return last, histories
