"""The cycles, the weight memory and the DSP blocks of folded cores for models that people deploy, with no budget.

python sims/bench/folded.py [keywords] [okay_nabu] [spoken_gru] [spoken_transformer] ...

Each core has up to 8 lanes, for the iCE40. Nothing is synthesised. "Own bits" are those of the integer netlist's
weights, each layer's at the width of its largest. A position embedding counts as a layer.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import neurohw
from neurohw.fixed.quantise import quantise
from neurohw.hdl.folded import FOLDED_COST, FoldedCore
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Add, Iterate, Mac, Netlist
from neurohw.netlist.number_format import width_of

SHARED = Path(__file__).resolve().parents[3] / "shared"
INT8 = ("anomaly", "keywords", "micro_speech_quantized", "okay_nabu", "person", "resnet8", "trained_lstm_int8")
SPOKEN = ("spoken_gru", "spoken_transformer")


def design_of(name: str) -> IntegerNetlist:
    if name not in SPOKEN:
        return quantise(neurohw.read_model(SHARED / f"public/tflite/{name}.tflite"), cost=FOLDED_COST).design
    words = np.load(SHARED / "data/spoken_digits.npz")["x_train"]
    model = neurohw.read_model(SHARED / f"models/{name}.onnx")
    return quantise(model, words.reshape(len(words), -1), cost=FOLDED_COST, sample_shape=words.shape[1:]).design


def layers_of(netlist: Netlist) -> Iterator[Mac]:
    for cell in netlist.cells:
        if isinstance(cell, Mac):
            yield cell
        elif isinstance(cell, Iterate):
            yield from layers_of(cell.body)


def embeddings_of(netlist: Netlist) -> list[np.ndarray]:
    """The biases that differ from place to place of a map."""
    sums = [cell for cell in netlist.cells if isinstance(cell, Add)]
    return [cell.bias for cell in sums if len(cell.bias) > cell.shape[0]]


def main(names: list[str]) -> None:
    print("| Model | Cycles | Useful | Weight memory over own bits | Activation bits | DSP blocks beyond the lanes |")
    for name in names:
        core = FoldedCore(design_of(name), bus_width=32)
        weights = [cell.weights for cell in layers_of(core.design.netlist)]
        weights += embeddings_of(core.design.netlist)
        own_bits = sum(np.prod(each.shape) * width_of(each.min(), each.max()) for each in weights)
        bits = core.memory_bits
        print(
            f"| `{name}` | {core.interval:,} | {core.utilisation:.0%} | {bits['weights'] / own_bits:.2f} | "
            f"{bits['activations']:,} | {core.resources.dsp - core.lanes} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or [*INT8, *SPOKEN])
