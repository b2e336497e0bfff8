"""Building with --peripheral: its check, its bad input, and its files in other people's tools."""

import shutil
import subprocess
import sys

import pytest

import neurohw
from neurohw.errors import CheckError, InputError
from neurohw.flow.digital.integration import check_built_peripheral
from neurohw.netlist import Builder
from tests.small_models import accumulator, exclusive_or


@pytest.mark.parametrize(
    ("bus", "options"),
    [("axi-lite", {"arch": "parallel"}), ("wishbone", {"lanes": 2}), ("wishbone", {"arch": "dataflow"})],
)
def test_a_build_checks_its_peripheral_and_says_so(bus, options, built_for):
    built = built_for(bus, **options)
    assert built.interface.bus.width == 32
    assert (
        "net_peripheral.v, on" in built.summary and "peripheral gives the same through its registers" in built.summary
    )
    assert f"NET_IDENTITY 0x{built.interface.peripheral.identity:08x}u" in built.c_header.read_text()
    assert neurohw.open_build(built.folder).summary == built.summary


@pytest.mark.parametrize(("model", "options"), [(accumulator, {"packets": True}), (exclusive_or, {"stages": 0})])
def test_cores_with_state_or_no_clock_get_registers_too(model, options, tmp_path):
    built = neurohw.build(model(), tmp_path / "out", peripheral="wishbone", **options)
    assert "Wishbone peripheral" in str(neurohw.verify_build(built, seconds=0)[-1])


def test_other_weights_give_another_identity(tmp_path):
    def identity(weight):
        builder = Builder()
        model = builder.build(builder.mac(builder.input("x", 2, format="u2"), [[weight, 1]]))
        return neurohw.build(model, tmp_path / "out", peripheral="wishbone").interface.peripheral.identity

    assert identity(2) != identity(3)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (".x(core_x)", ".x({core_x[15:0], core_x[31:16]})", "for a word of a result"),
        (".rst(core_rst)", ".rst(!aresetn)", "for a word of a result|too many|never gave"),
        (".y_ready(core_y_ready)", ".y_ready(1'b0)", "for a word of a result|too many|never gave"),
        (".x_valid(core_x_valid)", ".x_valid(1'b0)", "never gave the flag"),
    ],
)
def test_the_check_finds_a_planted_fault(right, wrong, message, built_for, tmp_path):
    built = neurohw.open_build(shutil.copytree(built_for("axi-lite", arch="parallel").folder, tmp_path / "copy"))
    text = built.peripheral_verilog.read_text()
    assert right in text
    built.peripheral_verilog.write_text(text.replace(right, wrong))
    with pytest.raises(CheckError, match=message):
        check_built_peripheral(built, None, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"peripheral": "apb"}, "no peripheral for the bus 'apb'. Use axi-lite or wishbone"),
        ({"peripheral": True}, "no peripheral for the bus True"),
        ({"peripheral": "wishbone", "bus_width": 64}, "cannot carry beats of 64. Leave --bus-width out"),
    ],
)
def test_bad_options_are_named_before_the_model_is_read(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        neurohw.build(tmp_path / "missing.onnx", tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_a_build_without_registers_cannot_join_a_litex_design(tmp_path):
    with pytest.raises(InputError, match="has no registers for a processor. Build it with --peripheral"):
        neurohw.add_to_litex(None, neurohw.build(exclusive_or(), tmp_path / "out"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bus", "options", "target"),
    [("axi-lite", {"arch": "parallel"}, "lint"), ("wishbone", {"lanes": 2}, "lint"), ("wishbone", {"lanes": 2}, "sim")],
)
def test_fusesoc_runs_the_targets(bus, options, target, built_for, tmp_path, need_tool, need_package):
    need_package("fusesoc")
    need_tool({"lint": "verilator", "sim": "iverilog"}[target])
    (tmp_path / "fusesoc.conf").write_text(f"[main]\ncache_root = {tmp_path}\n")
    command = ["--cores-root", built_for(bus, **options).folder, "run", "--target", target, "neurohw:cores:net"]
    done = subprocess.run(
        [sys.executable, "-m", "fusesoc.main", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("PASS" if target == "sim" else "verilator") in done.stdout
