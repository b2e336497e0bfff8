"""Samples and results as words, from `interface.json` alone."""

import math

_ROUNDINGS = {
    "floor": math.floor,
    "toward_zero": math.trunc,
    "half_even": round,
    "half_up": lambda x: math.floor(x + 0.5),
}


def _code_range(width, signed):
    low = -(1 << width >> 1) if signed else 0
    return low, low + (1 << width) - 1


def _encode(value, port):
    steps = (float(value) - port["offset"]) / port["scale"]
    rounding = _ROUNDINGS[port["rounding"]]
    low, high = _code_range(port["width"], port["signed"])
    return min(max(rounding(steps), low), high)


def _places(raster):
    """The pixel and the channel of each value of a map, in the model's order."""
    channels = range(raster["channels"])
    pixels = range(raster["height"] * raster["width"])
    if raster["channels_first"]:
        return [(pixel, channel) for channel in channels for pixel in pixels]
    return [(pixel, channel) for pixel in pixels for channel in channels]


def _ports(interface, side):
    """That of each value. A core for whole frames lists only those of one pixel."""
    ports = interface["inputs" if side == "x" else "outputs"]
    raster = interface["bus"] and interface["bus"][side].get("raster")
    if raster and len(ports) == raster["channels"]:
        return [ports[channel] for _, channel in _places(raster)]
    return ports


def beat_bits(bus, side):
    return bus[side].get("pixel_bits") or bus["width"]


def fields(interface, side):
    """The lowest bit and the width of each number of a sample (`x`) or a result (`y`)."""
    ports = _ports(interface, side)
    if not interface["bus"]:
        return [(port["lsb"], port["width"]) for port in ports]
    array = interface["bus"][side]
    bits = array["bits"]
    if not array.get("raster"):
        return [(index * bits, bits) for index in range(len(ports))]
    pitch = array.get("pixel_bits") or array["raster"]["channels"] * bits
    return [(pixel * pitch + channel * bits, bits) for pixel, channel in _places(array["raster"])]


def pack(interface, row, rng=None):
    """With `rng`, a bus also gets noise in unused places, and codes beyond the range in place of saturated ones."""
    bus = interface["bus"] if rng else None
    word = 0
    for value, port, (lsb, width) in zip(row, _ports(interface, "x"), fields(interface, "x"), strict=True):
        code = _encode(value, port)
        if bus and not port["width"]:
            code = int(rng.integers(256))
        elif bus:
            own, carried = _code_range(port["width"], port["signed"]), _code_range(width, bus["x"]["signed"])
            code = dict(zip(own, carried, strict=True)).get(code, code)
        word |= code % (1 << width) << lsb
    if bus:
        used = sum((1 << width) - 1 << lsb for lsb, width in fields(interface, "x"))
        word |= (1 << beat_bits(bus, "x") * bus["x"]["beats"]) - 1 - used
    return word


def unpack(interface, word):
    values = []
    for port, (lsb, width) in zip(_ports(interface, "y"), fields(interface, "y"), strict=True):
        code = (word >> lsb) % (1 << width)
        is_signed = interface["bus"]["y"]["signed"] if interface["bus"] else port["signed"]
        if is_signed and width and code >> width - 1:
            code -= 1 << width
        values.append(code * port["scale"] + port["offset"])
    return values
