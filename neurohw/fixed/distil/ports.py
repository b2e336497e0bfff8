"""The student's inputs as bits: each input unit reads a window of its port's codes."""

from dataclasses import dataclass

import numpy as np

from neurohw.fixed.distil.student import Student
from neurohw.fixed.lowering.grids import integers, power_of_two
from neurohw.fixed.lowering.inputs import InputPolicy
from neurohw.netlist import Format
from neurohw.netlist.values import Array


@dataclass(frozen=True)
class Windows:
    """Input unit i is the code of port i, less `first[i]`, saturated to `bits[i]` bits."""

    formats: list[Format]
    first: Array
    bits: Array
    is_set: Array | bool = False
    """Where the user set the format, even an unused port keeps its bits."""


def _real_windows(student: Student) -> tuple[Array, Array]:
    """Where each input unit's window starts and how wide it is, in the model's units."""
    count = student.net.input_count
    width = student.span / student.net.gains[:count]
    return student.origin - student.net.biases[:count] * width, width


def free_windows(student: Student, bits: Array) -> Windows:
    """Ports that are the windows themselves: the host scales, offsets and saturates."""
    low, width = _real_windows(student)
    steps = width / 2.0**bits
    formats = [
        Format(low=0, high=(1 << size) - 1, scale=step, offset=start + step / 2)
        for size, step, start in zip(bits.tolist(), steps, low, strict=True)
    ]
    return Windows(formats, np.zeros_like(bits), bits)


def _nearest_window(start: Array, length: Array) -> tuple[Array, Array]:
    """A window's first code and its size, a power of two. Starting at a multiple of a quarter keeps the adder short."""
    sizes = np.maximum(power_of_two(length), 2)
    quarter = np.maximum(sizes / 4, 1)
    centred = np.rint((start + (length - sizes) / 2) / quarter) * quarter
    return np.where(np.abs(start) < 0.2 * sizes, 0, centred), sizes


def _covering_window(least: Array, most: Array) -> tuple[Array, Array]:
    """The smallest window of that kind that holds these codes."""
    sizes = np.full(len(least), 2.0)
    while True:
        quarter = np.maximum(sizes / 4, 1)
        first = np.floor(least / quarter) * quarter
        is_covered = first + sizes > most
        if is_covered.all():
            return first, sizes
        sizes = np.where(is_covered, sizes, 2 * sizes)


def fix_windows(student: Student, policy: InputPolicy, *, spans_ports: bool) -> Windows:
    """Give the inputs ordinary ports, and move each window to where a shift and a short addition cut it out."""
    net = student.net
    count = student.net.input_count
    low, width = _real_windows(student)
    reach = np.full(len(net.biases), 2.0)
    np.maximum.at(reach, net.sources, np.abs(net.weights) / np.exp(net.gains[student.edge_units]))
    steps = power_of_two(width) / np.minimum(power_of_two(2 * reach[:count]), 2.0**16)
    formats = [own or policy.plain_format(column, steps[column]) for column, own in enumerate(policy.set_formats)]
    scales, offsets = np.array([(each.scale, each.offset) for each in formats]).T
    if student.samples.sharpness and not policy.has_set_range:
        first, sizes = _nearest_window((low - offsets) / scales, width / scales)
    else:
        # A value would be wrong, and nothing would say so, if the core cut short what its ports hold.
        held = policy.reach if spans_ports else (policy.low, policy.high)
        ends = [each.encode(np.array(pair)) for each, *pair in zip(formats, *held, strict=True)]
        first, sizes = _covering_window(*np.transpose(ends))

    # Half a code keeps each value clear of the edge at which its bits change.
    gains = student.span / (sizes * scales)
    biases = ((student.origin - offsets) / scales - first + 0.5) / sizes
    stretch = np.ones(len(net.biases))
    shift = np.zeros(len(net.biases))
    stretch[:count] = net.gains[:count] / gains
    shift[:count] = net.biases[:count] - biases * stretch[:count]
    np.add.at(net.biases, student.edge_units, net.weights * shift[net.sources])
    net.weights[:] *= stretch[net.sources]
    net.means[:] = np.clip((net.means - shift) / stretch, 0, 1)
    net.gains[:count] = gains
    net.biases[:count] = biases
    student.see_through(
        [each.replace(low=a, high=b) for each, a, b in zip(formats, first, first + sizes - 1, strict=True)]
    )
    student.trains_inputs = False
    student.most_bits[:count] = bits = integers(np.log2(sizes))
    return Windows(formats, integers(first), bits, policy.is_set)
