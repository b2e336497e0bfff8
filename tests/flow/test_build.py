import json

import numpy as np
import pytest
from amaranth.lib import wiring
from amaranth.sim import Simulator

import neurohw
from neurohw import BudgetError, CheckError, InputError
from neurohw.hdl.verilog import emit_verilog
from neurohw.networks.converters import converter
from tests.small_models import COLUMNS, accumulator, classifier, contents, exclusive_or, labelled_rows


def pack(row, ports):
    """A sample as the word `x`, by the rules of interface.json alone."""
    word = 0
    for value, port in zip(row, ports, strict=True):
        low = -(1 << port["width"] - 1) if port["signed"] else 0
        code = min(
            max(int(np.floor((value - port["offset"]) / port["scale"] + 0.5)), low), low + 2 ** port["width"] - 1
        )
        word |= code % 2 ** port["width"] << port["lsb"]
    return word


def test_folder_holds_what_it_promises_and_no_path(built, table):
    files = contents(built.folder)
    assert {"trees.v", "trees_tb.v", "interface.json", "report.json", "report.html"} <= set(files)
    assert not [name for name, content in files.items() if str(table.parents[1]).encode() in content]
    report = json.loads(files["report.json"])
    assert report["fidelity"]["agreement"]["value"] >= 0.99
    assert report["verified"][0]["data_rows"] == 200


def test_summary_has_the_figures_of_the_report(built):
    facts = dict(line.split(maxsplit=1) for line in str(built).splitlines())
    assert facts["built"].startswith("trees, a classifier")
    assert facts["agreement"].startswith(f"{built.report.fidelity.agreement.value:.2%} (limit: 99%)")
    assert f"{built.report.size.logic_cells:,} iCE40" in facts["size"]
    assert facts["latency"].startswith(f"{built.interface.latency} cycle")
    assert f"{built.report.verified[0].vectors:,}" in facts["verified"]
    assert {"labels", "clipping"} <= set(facts)


def test_component_driven_by_interface_json_classifies_new_rows(built):
    interface = json.loads((built.folder / "interface.json").read_text())
    assert tuple(port["name"] for port in interface["inputs"]) == COLUMNS
    core, (rows, labels), seen = neurohw.open_build(built.folder).component(), labelled_rows(40, seed=1), []
    assert isinstance(core, wiring.Component)

    async def drive(context):
        context.set(core.x.valid, 1)
        context.set(core.y.ready, 1)
        for row in rows:
            context.set(core.x.payload, pack(row, interface["inputs"]))
            await context.tick().repeat(interface["latency"])
            seen.append(interface["classes"][context.get(core.y.payload)])

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(drive)
    simulator.run()
    assert seen == neurohw.run(built, rows).classes.tolist()
    assert np.mean(labels == seen) >= 0.95


def test_component_is_the_core_that_was_written(built):
    assert emit_verilog(built.component(), "trees") == built.verilog.read_text()


def test_a_rebuild_gives_the_same_bytes_and_keeps_the_users_files(built, table, copy):
    (copy / "notes.txt").write_text("mine")
    (copy / "trees.v").write_text("stale")
    neurohw.build(classifier(), copy, data=table, name="trees")
    assert contents(copy) == contents(built.folder) | {"notes.txt": b"mine"}


def test_options_take_effect(tmp_path):
    rows, labels = labelled_rows()
    options = {"output": "scores", "error": 0.02, "input_format": "u10.7", "stages": 2, "formats": {"relu": "u9.6"}}
    built = neurohw.build(classifier(), tmp_path, data=rows, labels=labels, **options)
    assert {(port.width, port.scale) for port in built.interface.inputs} == {(10, 2**-7)}
    assert built.interface.latency == 2
    assert max(each.most_bits for each in built.report.formats if each.net == "relu") == 9
    assert built.report.fidelity.accuracy.hardware > 0.9
    fresh = labelled_rows(seed=1)[0]
    scores, exact = (neurohw.run(built, fresh, engine=engine).values for engine in ("fixed", "golden"))
    np.testing.assert_allclose(exact, (fresh @ (0.7 * np.eye(3) + 0.1) + 0.3) @ (1.3 * np.eye(3) - 0.2))
    assert (np.sqrt(np.mean((scores - exact) ** 2, axis=0)) < 0.02 * np.ptp(exact, axis=0)).all()


def test_no_stages_drops_the_delays_of_gates(tmp_path):
    built = neurohw.build(exclusive_or(), tmp_path, stages=0)
    assert "clk" not in built.verilog.read_text()
    assert "delays of the gates are dropped" in built.summary
    for engine in "golden", "fixed", "verilog":
        assert neurohw.run(built, [[0, 0], [0, 1], [1, 0], [1, 1]], engine=engine).values.tolist() == [
            [0],
            [1],
            [1],
            [0],
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "module"}, "is a Verilog keyword"),
        ({"stages": -1}, "cannot have -1 stages"),
        ({"stages": 0}, "'total' holds state"),
        ({"seed": -1}, "seed -1"),
        ({"target": "height"}, "Add --data"),
        ({"agreement": 99, "data": "unread.csv"}, "not a share"),
        ({"agreement": 0.9, "error": 0.1, "data": "unread.csv"}, "a class has no RMS error"),
        ({"data": [[1], [np.nan]]}, r"nan at \[1, 0\]"),
        ({"data": [[1, 2]]}, "takes 1 values"),
        ({"data": [["a"]]}, "numbers only"),
        ({"data": []}, "no rows"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        neurohw.build(accumulator(), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_a_missed_budget_leaves_the_earlier_build(built, table, copy):
    with pytest.raises(BudgetError, match="agreement is .* Use --input-format"):
        neurohw.build(classifier(), copy, data=table, agreement=0.999, input_format="u2")
    assert contents(copy) == contents(built.folder)


def test_wrong_verilog_fails_the_build(built, copy, monkeypatch):
    monkeypatch.setattr(
        "neurohw.flow.digital.build.emit_verilog",
        lambda *_, **__: "module top(input [1:0] x, output y); assign y = |x; endmodule",
    )
    with pytest.raises(CheckError):
        neurohw.build(exclusive_or(), copy, stages=0)
    assert contents(copy) == contents(built.folder)


def test_a_damaged_folder_is_named(copy):
    interface = copy / "interface.json"
    interface.write_text(interface.read_text().replace('"width"', '"lsb"', 1))
    with pytest.raises(InputError, match="interface.json"):
        neurohw.run(copy, [[1, 2, 3]])
    interface.unlink()
    with pytest.raises(InputError, match="copy: has no interface.json"):
        neurohw.open_build(copy)


def test_an_analog_netlist_is_built_as_its_twin(tmp_path):
    built = neurohw.build(converter(2), tmp_path)
    assert "digital twin" in built.summary
    assert neurohw.run(built, [[0.02], [0.27], [0.52], [0.77]]).values.tolist() == [[0], [1], [2], [3]]


def test_thin_data_is_pointed_out(built, tmp_path):
    assert not built.report.fidelity.notes
    rows = labelled_rows()[0][[0, 0]]
    (note,) = neurohw.build(classifier(), tmp_path, data=rows, arch="folded", agreement=0.99).report.fidelity.notes
    assert note.startswith("your network was kept") and "independent row" in note


def test_an_absurd_value_is_refused_before_any_work(tmp_path):
    rows = labelled_rows()[0].astype(float)
    rows[4, 1] = -1e300
    with pytest.raises(InputError, match="input 2 of the data's row 5"):
        neurohw.build(classifier(), tmp_path, data=rows)
