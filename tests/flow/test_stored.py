"""`stored/build_v1` is the part of a board build that neurohw reads again, as version 0.1.0 wrote it."""

from pathlib import Path

import numpy as np

import neurohw
from neurohw.flow.digital.board import BoardFiles

FOLDER = Path(__file__).parent / "stored/build_v1"


def test_a_build_of_the_first_release_opens_runs_and_verifies():
    built = neurohw.open_build(FOLDER)
    assert "436 of 24,288 logic cells, 0 of 56 block RAMs" in built.summary
    assert built.component().latency == built.interface.latency
    assert BoardFiles(FOLDER, "top").read()[0].clock == 50e6
    for engine in ("golden", "verilog"):
        assert neurohw.run(built, [[3, 2]], engine=engine).values.tolist() == [[7]]
    assert neurohw.verify_build(built, seconds=0.1)[0].samples == 16


def test_a_dataflow_build_of_the_first_release_keeps_its_layout():
    """Its map of two channels crosses the bus in the model's order, where today's would go pixel by pixel."""
    built = neurohw.open_build(FOLDER.with_name("dataflow_v1"))
    assert "3 layers at once" in built.summary
    rows = np.arange(24).reshape(2, 12) % 4
    expected = neurohw.run(built, rows, engine="golden").values
    assert np.array_equal(neurohw.run(built, rows, engine="verilog").values, expected)
    assert neurohw.verify_build(built, seconds=0.1)[0].latency == built.interface.latency
    assert built.component().bus == built.interface.bus
