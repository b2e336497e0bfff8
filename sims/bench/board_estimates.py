"""Fits the logic prices of the board estimate to made-up networks. Takes about two minutes a board.

python sims/bench/board_estimates.py [BOARD | xilinx ...]

For `xilinx` it counts folded cores by themselves after synthesis, and also gives the errors on as many other ones.
"""

import json
import sys

import numpy as np
from review import synthesised_logic
from scipy.optimize import lsq_linear

from neurohw.flow.digital.bitstream import LINK_FILE, link_verilog, place, synthesise
from neurohw.hdl.boards.catalogue import Board, find_board
from neurohw.hdl.boards.device import Device
from neurohw.hdl.dataflow import DataflowCore
from neurohw.hdl.estimate import count_parts
from neurohw.hdl.families.xilinx import FAMILY as XILINX
from neurohw.hdl.folded import FoldedCore, Folding
from neurohw.hdl.parallel import ParallelCore
from neurohw.hdl.resources import Resources
from neurohw.hdl.verilog import emit_verilog
from neurohw.integer.cells import Lookup, Narrow, Threshold
from neurohw.integer.design import IntegerNetlist
from neurohw.netlist import Builder, Extremum, Format, Net, Window
from neurohw.tools.run import work_folder
from neurohw.tools.yosys import move_tables_to_files, run_yosys

KINDS = ("dense", "binary", "convolution", "ternary", "kernel", "unrolled")
DESIGNS = (*KINDS, *KINDS, *KINDS[:2], *["unrolled"] * 4, *["neuron"] * 3)
DATAFLOW_DESIGNS = 10
BARE_CORES = 16
PRIOR_WEIGHT = 0.015
"""Holds a price near its present value where the designs say little about it."""


def made_up_network(kind: str, rng: np.random.Generator) -> IntegerNetlist:
    builder, bits = Builder(), {"binary": 1, "ternary": 2}.get(kind, int(rng.integers(4, 9)))

    def layer(x: Net, rows: int, window: Window | None = None) -> Net:
        shape, most = (rows, window.fan_in if window else x.size), 1 if bits <= 2 else 2 ** rng.integers(2, 7) - 1
        weights = rng.choice([-1, 1], shape) if bits == 1 else rng.integers(-most, most + 1, shape)
        return builder.mac(x, weights, rng.integers(-8 * most, 8 * most, rows), window=window)

    def activate(x: Net) -> Net:
        if bits <= 2:
            return builder.add(Threshold, x, levels=np.sort(rng.integers(-20, 20, (x.shape[0], bits))))
        x = builder.add(Narrow, x, shift=rng.integers(4, 7, x.shape[0]), low=0, high=2**bits - 1)
        return builder.add(Lookup, x, table=[250 * 0.97 ** np.arange(2**bits) // 1]) if kind == "kernel" else x

    size = int(rng.integers(4, 14) if kind in ("kernel", "unrolled", "neuron") else rng.integers(30, 300))
    x = builder.input("x", (1, 14, 14) if kind == "convolution" else size)
    inputs = x.size
    if kind == "neuron":
        netlist = builder.build(builder.add(Threshold, layer(x[:3], 1), levels=[[0]]))
        return IntegerNetlist.assemble(netlist, [Format.fixed(bits)] * inputs)
    if kind == "convolution":
        x = activate(layer(x, int(rng.integers(4, 13)), Window(input_shape=x.shape, kernel=(4, 4), pads=(1, 2, 2, 1))))
        x = builder.add(
            Extremum, x, window=Window(input_shape=x.shape, kernel=(2, 2), strides=(2, 2), groups=x.shape[0])
        )
    else:
        x = builder.join(x * x, x) if kind == "kernel" else x
        x = activate(layer(x, int(rng.integers(3, 7) if kind == "unrolled" else rng.integers(16, 49))))
    scores = layer(x, int(rng.integers(2, 11)))
    netlist = builder.build(builder.argmax(scores) if rng.integers(3) else scores)
    return IntegerNetlist.assemble(netlist, [Format.fixed(bits, signed=False)] * inputs)


def made_up_device(seed: int, board: Board) -> Device:
    rng, kind = np.random.default_rng(seed), DESIGNS[seed]
    design, has, family = made_up_network(kind, rng), board.part.resources, board.part.family
    if kind in ("unrolled", "neuron"):
        return Device(ParallelCore(design, family=family, joins=family.joins_chains and seed % 2 == 1))
    lanes = int(rng.choice([2, 8, 12, 16, 24] if has.dsp else [1, 2, 4, 8]))
    multipliers = min(int(rng.integers(3, 8)), has.dsp)
    folding = Folding(lanes, 64 if has.spram else 128, multipliers)
    return Device(FoldedCore(design, folding, family=family), uses_spram=bool(has.spram and seed % 2 == 0))


def made_up_dataflow(seed: int, board: Board) -> Device:
    rng = np.random.default_rng(100 + seed)
    kind = KINDS[seed % 5]
    interval = int(rng.choice([400, 1000, 3000])) * (4 if kind == "convolution" else 1)
    multipliers = min(int(rng.choice([4, 8])), board.part.resources.dsp)
    return Device(DataflowCore(made_up_network(kind, rng), interval, multipliers, family=board.part.family))


def made_up_core(seed: int) -> DataflowCore | FoldedCore:
    """An iCE40 core with no link, whose ports are packed or a bus."""
    rng = np.random.default_rng(200 + seed)
    kind = KINDS[seed % 5]
    design = made_up_network(kind, rng)
    bus_width = None if seed % 3 == 0 else 32
    if seed % 2:
        return FoldedCore(design, Folding(int(rng.choice([2, 4, 8]))), bus_width=bus_width)
    interval = int(rng.choice([400, 1000, 3000])) * (4 if kind == "convolution" else 1)
    return DataflowCore(design, interval, bus_width=bus_width)


def parts_of(core: DataflowCore | FoldedCore) -> dict[str, int]:
    return {**count_parts(core.counted, core.family)[0], "parallel": core.attached_resources.logic}


def packed(device: Device, board: Board) -> Resources:
    with work_folder({LINK_FILE: link_verilog(device)}) as folder:
        synthesise(board, None, folder)
        return board.part.family.used(place(board, None, folder, pack_only=True))


def fit(prices: dict[str, float], counts: list[dict[str, int]], logic: list[int]) -> dict[str, float]:
    """The prices with the least squared relative error."""
    shares = np.array([[each.get(name, 0) for name in prices] for each in counts]) / np.array(logic)[:, None]
    prior = np.array(list(prices.values()))
    pull = np.diag(PRIOR_WEIGHT / np.maximum(prior, 1))
    fitted = lsq_linear(np.vstack([shares, pull]), np.append(np.ones(len(logic)), pull @ prior), bounds=(0, np.inf)).x
    print("errors of the fit, %:", np.round(100 * (shares @ fitted - 1), 1))
    return dict(zip(prices, np.round(fitted, 2).tolist(), strict=True))


def synthesised(core: FoldedCore) -> Resources:
    with work_folder() as folder:
        (folder / "top.v").write_text(move_tables_to_files(emit_verilog(core), "top", folder), newline="\n")
        run_yosys(["read_verilog top.v", *XILINX.synthesis("top"), "json -o top.json top"], folder, full=True)
        return XILINX.count_cells([*json.loads((folder / "top.json").read_text())["modules"]["top"]["cells"].values()])


def fit_xilinx() -> None:
    counts, logic = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        folding = Folding(int(rng.choice([1, 4, 8, 16])))
        core = FoldedCore(made_up_network(KINDS[seed % 5], rng), folding, family=XILINX)
        counts.append(dict(count_parts(core.counted, XILINX)[0]))
        logic.append((used := synthesised(core)).logic)
        print(KINDS[seed % 5], f"estimated {core.resources}; counted {used}", counts[-1], flush=True)
    prices = fit(dict(XILINX.prices), counts[:10], logic[:10])
    others = np.array([sum(prices[name] * count for name, count in each.items()) for each in counts[10:]])
    print("xilinx", prices, "\nerrors on the others, %:", np.round(100 * (others / logic[10:] - 1), 1))


def main(boards: list[str]) -> None:
    if "xilinx" in boards:
        fit_xilinx()
    for board in (find_board(name) for name in boards if name != "xilinx"):
        devices = [made_up_device(seed, board) for seed in range(len(DESIGNS))]
        devices += [made_up_dataflow(seed, board) for seed in range(DATAFLOW_DESIGNS)]
        counts = [dict(device.count_parts(board.part)[0]) for device in devices]
        logic = [packed(device, board).logic for device in devices]
        if board.part.family.name == "ice40":
            cores = [made_up_core(seed) for seed in range(BARE_CORES)]
            counts += map(parts_of, cores)
            logic += [synthesised_logic(emit_verilog(core), "ice40") for core in cores]
        print(board.part.family, fit(dict(board.part.family.prices), counts, logic))


if __name__ == "__main__":
    main(sys.argv[1:] or ["icebreaker", "ulx3s", "tang-nano-9k", "xilinx"])
