"""Random options of `build` that contradict neither each other nor the model. Each function adds one group of them."""

import math

from tests.random_builds.graphs import sample_shape

OSU018 = "/usr/share/qflow/tech/osu018/osu018_stdcells.lib"


def random_options(g):
    options = {}
    groups = [_add_student] if g.needs_student else [_add_architecture, _add_interface, _add_fidelity]
    for add in (*groups, _add_ports, _add_host):
        add(g, options)
    if g.state and g.time_axis is None:
        options["state"] = g.state
    return options


def image_options(g):
    """For a dataflow core, at any rate from a few lanes to a pixel a clock."""
    options = {"video": True} if g.chance(0.6) else {"arch": "dataflow", "bus_width": g.pick(8, 32, 128)}
    pixels = math.prod(sample_shape(g.inputs[0])[2:])
    options["max_interval"] = round(pixels * g.pick(1.3, 3, 6, 6 if pixels > 200 else 30))
    if "bus_width" in options:
        options["max_interval"] *= max(32 // options["bus_width"], 1)
    options["family"] = g.pick("ice40", "ecp5", "gowin", "xilinx")
    if g.chance(0.3):
        options["max_dsp"] = g.pick(0, 3)
    if g.chance(0.3):
        options["axi"] = True
    return options | g.pick({"error": 0.02}, {"precision": 24 if g.style == "sensor" else 12})


def _operators(g):
    return {node.op_type for node in g.nodes}


def _has_values(g):
    return any(head.kind == "values" for head in g.heads)


def _add_architecture(g, options):
    is_stream = bool(g.state) or g.time_axis is not None
    is_recurrent = bool(_operators(g) & {"RNN", "GRU", "LSTM"})
    feeds_forward = not (is_stream or is_recurrent)
    choices = ["auto", "parallel", "folded", "folded"]
    if feeds_forward:
        choices += ["dataflow"] * 2
    elif is_recurrent:
        # A parallel core of gates and products takes long to build.
        choices += ["folded"] * 3
    arch = g.pick(*choices)
    shares_lanes = arch in ("folded", "dataflow")
    if arch != "auto":
        options["arch"] = arch
    # The loop over a sequence needs stages of its own.
    if arch == "parallel" and (is_stream or feeds_forward) and g.chance(0.6):
        options["stages"] = g.between(0 if feeds_forward else 1, 5)
    elif g.chance(0.2):
        options["max_interval"] = g.pick(3000, 5000) if shares_lanes else g.pick(1, 3, 40, 3000)
    elif shares_lanes and g.chance(0.7):
        options["lanes"] = g.pick(1, 2, 3, 5, 16)
    if g.chance(0.4):
        # A parallel core for Xilinx parts is synthesised, which is slow too.
        options["family"] = "xilinx" if g.chance(0.5 if shares_lanes else 0.03) else g.pick("ecp5", "gowin")
    if g.chance(0.1):
        options["clock"] = g.pick("12MHz", "100MHz", "300MHz")


def _add_interface(g, options):
    if g.chance(0.5):
        options["bus_width"] = g.pick(8, 8, 16, 32, 32, 64, 128, 1024)
    if g.chance(0.3):
        options["axi"] = True
    if any(head.kind == "scores" for head in g.heads):
        options["output"] = g.pick("class", "labels", "scores")


def _add_fidelity(g, options):
    choice = g.pick(*["default"] * 7, *["budget"] * 3, "size", "precision", "precision", "formats")
    if choice == "budget":
        if _has_values(g):
            options |= g.pick({"error": 0.01}, {"error": 0.03}, {"error": "-30dB"}, {"max_error": 0.05})
        elif any(head.kind == "probabilities" for head in g.heads) and g.chance(0.5):
            options["error"] = 0.01
        if any(head.kind in ("class", "labels", "scores") for head in g.heads):
            options["agreement"] = g.pick(0.9, 0.97)
    elif choice == "size" and options.get("arch") != "dataflow" and g.chance(0.5):
        options["max_logic"] = g.pick(2000, 5000)
    elif choice == "precision" and not g.is_quantised:
        # One binary point serves all the columns of an input, however their sensors differ in size.
        options["precision"] = 24 if g.style == "sensor" else g.pick(12, 16, 20)
        # A format with a binary point suits only values of about unit size.
        if g.style not in ("sensor", "bytes") and g.chance(0.5):
            options["precision"] = g.pick(8, "s16.7", "s14.5:half_even", "s16.7:floor")
    elif choice == "formats" and "MatMul" in _operators(g) and not g.is_quantised:
        entry = g.pick({"weights": 12}, {"weights": "s12.8", "bias": "s16.10"}, {"output": 16}, "s20.12:half_even")
        options["formats"] = {"dense*": entry}
    may_train_student = choice in ("budget", "size") and options.keys() & {
        "error",
        "max_error",
        "agreement",
        "max_logic",
    }
    if may_train_student and g.chance(0.6):
        options["keep_network"] = True


def _add_student(g, options):
    options["arch"] = "parallel"
    _add_interface(g, options)
    if g.chance(0.3):
        options["max_logic"] = g.pick(400, 1000)
    elif _has_values(g):
        options["error"] = g.pick(0.02, 0.05)
    else:
        options["agreement"] = g.pick(0.9, 0.95)


def _add_ports(g, options):
    if g.chance(0.25) and not g.is_quantised:
        choices = [{"input_format": "free"}]
        if g.style == "bytes":
            choices += [{"input_format": "u8"}, {"input_range": "0:255"}]
        elif g.style != "sensor":
            fixed = "s4" if g.style == "small integers" else g.pick("s16.12", "s18.14:half_even")
            choices += [{"input_format": fixed}, {"input_range": "-6:6"}]
        options |= g.pick(*choices)
    if _has_values(g) and g.chance(0.15):
        options["output_format"] = (
            g.pick("s40.22", "free") if g.style == "sensor" else g.pick("s24.16", "s40.24", "free")
        )


def _add_host(g, options):
    # A stream of its own leaves all other draws of a seed as they are.
    rng = g.rng.spawn(1)[0]
    if options.get("bus_width", 32) == 32 and rng.random() < 0.3:
        options["peripheral"] = str(rng.choice(["axi-lite", "wishbone"]))
    if options.keys() & {"bus_width", "peripheral"} and rng.random() < 0.4:
        options["packets"] = True
    if options.get("arch") == "dataflow" and rng.random() < 0.3:
        options["max_dsp"] = int(rng.choice([0, 1, 4]))


def make_reloadable(options):
    """Drop the options that set the form of the core, or scales that each model must choose anew."""
    for name in ("arch", "stages", "formats", "precision", "max_logic", "max_interval"):
        options.pop(name, None)
    for name in [name for name, value in options.items() if value == "free"]:
        del options[name]
    options["reloadable"] = True


def add_chip(g, options):
    """Turn options for an FPGA into those for a chip, which are mapped and so take longer."""
    options["family"] = "asic"
    if "max_logic" in options:
        options["max_logic"] *= 5
    if g.chance(0.35):
        options["board"] = "tiny-tapeout"
        for name in ("bus_width", "peripheral", "axi"):
            options.pop(name, None)
        if "max_logic" in options and g.chance(0.5):
            options["tiles"] = g.pick("1x1", "2x2")
        elif g.chance(0.3):
            options |= {"tiles": "8x2", "keep_network": not g.needs_student}
    elif g.chance(0.2) and options.get("arch") in ("folded", "dataflow"):
        options["liberty"] = OSU018
