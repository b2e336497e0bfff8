import pytest

from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.verilog import emit_verilog
from neurohw.verify.check import check_verilog


@pytest.fixture
def checked(tmp_path):
    def check(design, folding=None, **options):
        core = FoldedCore(design, folding)
        (tmp_path / "top.v").write_text(emit_verilog(core))
        options = {"vectors": 64} | options
        seen = check_verilog(design, tmp_path / "top.v", latency=core.latency, interval=core.interval, **options)
        if seen.latency and not core.variable_latency:
            assert (seen.latency, seen.interval) == (core.latency, core.interval)
        return core

    return check
