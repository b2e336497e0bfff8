"""Loading a reloadable core on the built-in simulator, and checking that it takes no image but a whole, right one."""

import numpy as np

from neurohw.errors import CheckError
from neurohw.hdl.loader import VERDICT_CYCLES
from neurohw.netlist.values import Array
from neurohw.verify.machine import Machine
from neurohw.verify.rtl.flat import FlatModule

IMAGE_INPUTS = {"w": 8, "w_valid": 1, "w_restart": 1}
_WATCHED_CYCLES = 64
_FAULTS = (
    "one with a bit changed",
    "one with two bytes exchanged",
    "half of one",
    "all but a byte of one",
    "a byte too many",
)


def _send(machine: Machine, data: Array, valid: Array) -> None:
    """After a restart. Both have the shape (cycle, lane), or (cycle,) for all lanes alike."""
    machine.poke("w_restart", 1)
    machine.tick()
    machine.poke("w_restart", 0)
    machine.play({"w": data, "w_valid": valid}, [])
    machine.poke("w_valid", 0)
    machine.tick(VERDICT_CYCLES)


def load(machine: Machine, image: bytes, name: str) -> None:
    data = np.frombuffer(image, np.uint8).astype(np.int64)
    _send(machine, data, np.ones_like(data))
    if not machine.peek("w_loaded").all():
        raise CheckError(f"{name} refuses its image of weights, which is damaged or another core's. Build again.")


def check_refusals(circuit: FlatModule, image: bytes, seed: int) -> None:
    """Each lane holds the right image, and then gets a wrong one. It must take no sample and give no result."""
    rng = np.random.default_rng(seed)
    machine = Machine(circuit, len(_FAULTS), seed=seed)
    machine.reset()
    load(machine, image, circuit.name)
    data = np.frombuffer(image + b"\0", np.uint8).astype(np.int64)[:, None].repeat(len(_FAULTS), axis=1)
    data[rng.integers(len(image)), 0] ^= 1 << int(rng.integers(8))
    unlike = int(rng.choice(np.flatnonzero(np.diff(data[:-1, 1]))))
    data[[unlike, unlike + 1], 1] = data[[unlike + 1, unlike], 1]
    lengths = [len(image), len(image), len(image) // 2, len(image) - 1, len(image) + 1]
    machine.poke("x_valid", 1)
    machine.poke("y_ready", 1)
    # The lanes end together, so one that has taken its last byte gets no time to run.
    _send(machine, data, (np.arange(len(data))[:, None] < lengths).astype(np.int64))
    seen = machine.play({"x_valid": np.ones(_WATCHED_CYCLES, np.int64)}, ["w_loaded", "x_ready", "y_valid"])
    for port, levels in seen.items():
        if levels.any():
            fault = _FAULTS[int(levels.any(axis=0).argmax())]
            raise CheckError(f"{circuit.name} raised {port} after a wrong image of weights: {fault}.")
