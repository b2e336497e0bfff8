import gzip
import re
from itertools import product

import pytest

from neurohw.errors import InputError
from neurohw.flow.digital.target import HardwareTarget
from neurohw.formats.liberty import evaluate_function
from neurohw.hdl.chip.cells import variable_tables
from neurohw.hdl.chip.library import read_library, sky130_table
from neurohw.hdl.chip.prices import CellPrices

FLIP_FLOP = """cell (DFF) { area : 6; ff (S, SN) { clocked_on : "CK"; next_state : "D"; }
  pin (CK) { direction : input; } pin (D) { direction : input; } pin (Q) { direction : output; function : "S"; } }"""


def gate(name, function, area=1, extra=""):
    pins = "".join(
        f"pin ({pin}) {{ direction : input; capacitance : 2; }}" for pin in sorted({*re.findall("[A-C]", function)})
    )
    output = f'pin (Y) {{ direction : output; function : "{function}"; }}'
    return f'cell ("{name}") {{ area : {area}; {extra} {pins} {output} }}'


CELLS = {
    "inverter": gate("INV", "!A"),
    "buffer": gate("BUF", "A"),
    "NAND": gate("NAND", "(A B)'"),
    "flip-flop": FLIP_FLOP,
}


def written(folder, *cells):
    path = folder / "cells.lib"
    path.write_text("/* a { comment */ library (small) { capacitive_load_unit (1, ff);\n" + "\n".join(cells) + "}\n")
    return path


@pytest.mark.parametrize(
    ("function", "meaning"),
    [
        ("A B + C", lambda a, b, c: a and b or c),
        ("!A&B|C'", lambda a, b, c: (not a and b) or not c),
        ("A^B*C", lambda a, b, c: a != b and c),
        ("(A+B)' + 0", lambda a, b, c: not (a or b)),
        ("!(A)(!B) 1", lambda a, b, c: not a and not b),
    ],
)
def test_functions_follow_the_order_of_the_operators(function, meaning):
    table = evaluate_function(function, dict(zip("ABC", variable_tables(3), strict=True)), 255)
    assert [table >> row & 1 for row in range(8)] == [bool(meaning(a, b, c)) for c, b, a in product((0, 1), repeat=3)]


@pytest.mark.parametrize("missing", CELLS)
def test_a_missing_cell_is_named(missing, tmp_path):
    path = written(tmp_path, *(text for name, text in CELLS.items() if name != missing))
    with pytest.raises(InputError, match=f"cells.lib: lacks an? (D )?{missing}"):
        HardwareTarget.of(liberty=path)


def test_a_combinational_core_needs_no_flip_flop(tmp_path):
    assert HardwareTarget.of(liberty=written(tmp_path, *list(CELLS.values())[:3]), stages=0).family.is_chip


def test_special_cells_are_left_out_however_small(tmp_path):
    special = [
        gate("A1", "!(A B)", 0.1, "dont_use : true;"),
        gate("A2", "!(A B)", 0.1, 'is_isolation_cell : "true";'),
        gate("x__lpflow_nand", "!(A B)", 0.1),
        gate("CLKINV", "!A", 0.1),
        gate("A3", "!A", 0.1).replace("function", 'three_state : "A"; function'),
        gate("bad name", "!A", 0.1),
    ]
    library = read_library(written(tmp_path, *special, *CELLS.values(), gate("BIG", "!A", 2)))
    assert set(library.cells) == set(re.findall(r'cell \("?(\w+)', library.text)) == {"INV", "BUF", "NAND", "DFF"}
    assert library.inverter.inputs["A"] == pytest.approx(2e-15, abs=0, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("module top; endmodule", "holds no cells"),
        ("library (broken) { cell (A) { area : ", "ends within the group cell"),
        ("library (x) {\n cell (A) { }\n ??? }", "line 3 is not a statement"),
        ("library (x) { " + gate("G", "A + (B") + " }", "lacks a closing bracket"),
        ("library (x) { " + gate("G", "(" * 5000 + "A") + " }", "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_library_is_refused(text, message, tmp_path):
    (tmp_path / "cells.lib").write_text(text)
    with pytest.raises(InputError, match=message):
        read_library(tmp_path / "cells.lib")


def test_a_compressed_file_is_read_unless_it_is_cut_short(tmp_path):
    packed = gzip.compress(written(tmp_path, *CELLS.values()).read_bytes())
    (tmp_path / "cells.lib.gz").write_bytes(packed)
    assert len(read_library(tmp_path / "cells.lib.gz").cells) == 4
    (tmp_path / "cells.lib.gz").write_bytes(packed[:-20])
    with pytest.raises(InputError, match="not a whole gzip file"):
        read_library(tmp_path / "cells.lib.gz")


def test_the_table_agrees_with_skywater_s_file(shared):
    real = read_library(shared / "public/liberty/sky130hd_tt.lib.gz")
    assert not any("lpflow" in name for name in real.cells)
    for name, cell in sky130_table().cells.items():
        assert (list(cell.inputs), cell.outputs, cell.area) == (
            list(real.cells[name].inputs),
            real.cells[name].outputs,
            real.cells[name].area,
        )
        assert sky130_table().usual_delay(cell) == pytest.approx(real.usual_delay(real.cells[name]), rel=0.03, abs=0)


def test_a_table_costs_its_cheapest_cells():
    prices = CellPrices(sky130_table())
    assert prices.table(0b10, 1) == 0
    assert prices.table(0b0100, 2) == prices.gate < 1
    assert prices.table(0b0110, 2) == pytest.approx(8.7584 / 3.7536)
    assert prices.table(0b11111000, 3) == pytest.approx(5.0048 / 3.7536)
    assert prices.table(0b10010110, 3) == pytest.approx(2 * 8.7584 / 3.7536)
