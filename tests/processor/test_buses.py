"""The peripheral under cocotbext-axi and cocotbext-wishbone, in Icarus."""

import json
from pathlib import Path

import numpy as np
import pytest


def words(codes, dtype):
    padded = np.pad(codes.astype(dtype), [(0, 0), (0, 1)])
    return padded.view("<u4").tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bus", "options"),
    [
        ("axi-lite", {"arch": "parallel"}),
        ("wishbone", {"lanes": 2}),
        ("axi-lite", {"lanes": 2, "reloadable": True}),
        ("wishbone", {"lanes": 2, "reloadable": True}),
    ],
)
def test_other_people_s_masters_work_the_registers(bus, options, built_for, tmp_path, rng, need_tool, monkeypatch):
    need_tool("iverilog")
    from cocotb_tools.runner import get_results, get_runner

    built = built_for(bus, **options)
    codes = rng.integers(-128, 128, (3, 7))
    job = {
        "identity": built.interface.peripheral.identity,
        "latency": built.interface.latency,
        "weights": np.fromfile(built.weights, "<u4").tolist() if options.get("reloadable") else [],
        "samples": words(codes, "i1"),
        "results": words(built.design.reference(codes), "<i2"),
    }
    (tmp_path / "job.json").write_text(json.dumps(job))
    monkeypatch.syspath_prepend(Path(__file__).parent)
    runner = get_runner("icarus")
    module = {"hdl_toplevel": "net_peripheral", "build_dir": tmp_path, "timescale": ("1ns", "1ps")}
    runner.build(sources=[built.verilog, built.peripheral_verilog], **module)
    tests, failures = get_results(runner.test(test_module="bus_bench", seed=1, **module))
    assert (tests, failures) == (5, 0)
