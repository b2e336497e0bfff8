"""The tables and the decks of a crossbar's folder, and the checks that run them."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from neurohw.errors import MissingToolError
from neurohw.formats.spice_tile import tile_deck
from neurohw.formats.table import write_table
from neurohw.measure.crossbar import Design
from neurohw.measure.crossbar_circuit import Transient, circuit_deck, ngspice_currents, ngspice_difference
from neurohw.netlist import Netlist
from neurohw.netlist.values import Array
from neurohw.networks.crossbar.mapping import MappedLayer
from neurohw.report.analog.crossbar import CircuitCheck
from neurohw.sim.wires import transfer_matrix
from neurohw.tools.run import ToolError

# ngspice takes seconds up to these, and minutes soon after.
_MOST_RESISTORS_TO_RUN = 12_000
_MOST_CELLS_TO_RUN = 4096


def _cells(layer: MappedLayer) -> Iterator[list[Array]]:
    tiles = ((strip, first, last) for strip in layer.strips for first, last in pairwise(strip.edges))
    for tile, (strip, first, last) in enumerate(tiles):
        row, column = np.indices((len(strip.inputs), last - first)).reshape(2, -1)
        neuron = strip.neurons.start + (first + column) // 2
        places = np.full(len(row), tile), row, column, strip.inputs.start + row, neuron, 1 - 2 * (column % 2)
        siemens = strip.conductances[:, first:last].ravel()
        yield [np.full(len(row), layer.name), *places, siemens, np.full(len(row), strip.slice)]


def _inputs(layer: MappedLayer) -> list[Array]:
    dacs = layer.dacs
    count = len(layer.dacs.low)
    return [np.full(count, layer.name), np.arange(count), dacs.low, dacs.step, dacs.zero, dacs.volts_per_unit]


def _neurons(layer: MappedLayer) -> Iterator[list[Array]]:
    has_bias = np.zeros(len(layer.bias), bool)
    for strip in layer.strips:
        count = len(strip.neurons)
        neurons = np.array(strip.neurons)
        bias = np.where(has_bias[neurons], 0, layer.bias[neurons])
        has_bias[neurons] = True
        places = np.full(count, layer.name), np.full(count, strip.inputs.start), neurons
        yield [*places, strip.feedback, strip.gain, bias, np.full(count, strip.slice)]


def write_tables(folder: Path, layers: tuple[MappedLayer, ...]) -> None:
    columns = "layer", "tile", "row", "column", "input", "neuron", "sign", "siemens", "slice"
    write_table(folder / "conductances.csv", columns, (chunk for layer in layers for chunk in _cells(layer)))
    write_table(
        folder / "inputs.csv", ("layer", "input", "low", "step", "zero", "volts_per_unit"), map(_inputs, layers)
    )
    neurons = (chunk for layer in layers for chunk in _neurons(layer))
    write_table(
        folder / "neurons.csv", ("layer", "first_input", "neuron", "feedback_ohms", "gain", "bias", "slice"), neurons
    )


def write_decks(folder: Path, circuit: Netlist, design: Design, rows: Array, run: Transient) -> CircuitCheck:
    """Write the deck of the whole circuit for `rows`, and that of its first tile; run those that are small."""
    deck = circuit_deck(circuit, rows, run.waves)
    layer = design.layers[0]
    cells = layer.strips[0].conductances[:, : layer.strips[0].edges[1]]
    wire = design.technology.wire
    driven = next(net for net in deck.equations.places if net.startswith(f"{layer.name}.rows"))
    volts = run.waves[driven][-1, : len(cells)]
    tile = tile_deck(cells, wire, volts)
    for name, text in (("crossbar.cir", deck.text()), ("tile.cir", tile)):
        (folder / name).write_text(text, encoding="ascii", newline="\n")
    check = CircuitCheck(samples=len(rows), transient_error=run.difference)
    skipped = []
    try:
        if deck.equations.resistor_count <= _MOST_RESISTORS_TO_RUN:
            check = check.replace(ngspice_volts=ngspice_difference(deck, run.waves))
        else:
            skipped.append("crossbar.cir")
        if cells.size <= _MOST_CELLS_TO_RUN:
            ours = volts @ transfer_matrix(cells, wire)
            check = check.replace(ngspice_tile=np.abs(ngspice_currents(tile) - ours).max() / (np.abs(ours).max() or 1))
        else:
            skipped.append("tile.cir")
    except MissingToolError:
        return check.replace(note="ngspice is not installed, so the decks have not been run")
    except ToolError as error:
        return check.replace(note=str(error))
    return check.replace(note=f"not run, as ngspice would take long: {', '.join(skipped)}" if skipped else "")
