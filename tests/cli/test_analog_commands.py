import json
import re

import numpy as np
import pytest
from typer.testing import CliRunner
from vcd.reader import TokenKind, tokenize

from neurohw.cli import app
from neurohw.netlist import Builder
from neurohw.networks.converters import converter
from neurohw.sim.batch import BatchSimulator
from neurohw.tools.ngspice import run_deck
from tests.reference_circuits import rc_section


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rc_section(lambda c: c.dc(1)).save("rc.json")
    converter(4).save("adc.json")
    builder = Builder()
    builder.build(builder.gate(builder.input("x", 2, format="u1"), [[1, 1]], 2, name="both")).save("and.json")
    (tmp_path / "x.csv").write_text("1,1\n0,1\n1,1\n")
    (tmp_path / "other.json").write_text('{"name": "my settings"}')
    return tmp_path


def neurohw(line, status=0):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.slow
def test_adc_writes_its_folder_and_takes_it_back_edited(folder, need_tool):
    need_tool("ngspice")
    assert "16 of 16" in neurohw("adc --bits 2 --parts ideal --trials 50 -o a")
    report = json.loads((folder / "a/report.json").read_text())
    assert (report["wrong_share"], report["monte_carlo"]["trials"]) == (0, 50)
    assert "Energy landscape" in (folder / "a/report.html").read_text()
    assert "R1,resistor,held,u[0],10000.0,ohm,10k" in (folder / "a/parts.csv").read_text()

    def conversions(deck):
        return np.array(re.findall(r"^conversion (\S+) (\d+)$", run_deck(deck)[0], re.MULTILINE), float).T

    deck = (folder / "a/adc.cir").read_text()
    inputs, codes = conversions(deck)
    assert len(codes) >= 8 and np.array_equal(codes, np.rint(inputs))
    assert not np.array_equal(conversions(deck.replace("u_0 10000", "u_0 20000"))[1], codes)

    edited = (folder / "a/netlist.json").read_text().replace("10000.0", '"12k"', 1)
    (folder / "a/netlist.json").write_text(edited)
    assert "get a wrong code" in neurohw("adc --netlist a/netlist.json --trials 0 -o a")
    assert json.loads((folder / "a/report.json").read_text())["inl_max"] > 0.1
    assert (folder / "a/netlist.json").read_text() == edited


@pytest.mark.slow
def test_a_series_changes_the_circuit_that_is_measured(folder):
    neurohw("adc --bits 5 --series E6 --trials 0 -o a")
    report = json.loads((folder / "a/report.json").read_text())
    assert report["inl_max"] == report["bought"]["inl_max"] > 0.001


def test_sim_writes_a_table_and_says_whether_it_settled():
    assert "after 4.61 us" in neurohw("sim rc.json --time 20us -o w.csv")
    table = np.genfromtxt("w.csv", delimiter=",", names=True)
    assert table["u"] == pytest.approx(1 - np.exp(-table["time"] * 1e6), abs=1e-7)
    assert "has not settled" in neurohw("sim rc.json --time 1us -o w.png")


def test_sim_steps_a_clocked_netlist(folder):
    neurohw("sim and.json --data x.csv --steps 5 --probe both -o w.csv")
    assert (folder / "w.csv").read_text().split() == ["step,both", "0,0", "1,1", "2,0", "3,1", "4,1"]
    neurohw("sim and.json -o w.svg")
    assert "both" in (folder / "w.svg").read_text()


def test_a_code_appears_in_the_vcd_file_when_it_is_sampled(folder):
    (folder / "v.csv").write_text("vin\n0.25\n0.75\n")
    neurohw("sim adc.json --data v.csv --probe code -o w.vcd")
    changes = {}
    with open("w.vcd", "rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.TIMESCALE:
                assert str(token.data) == "1 fs"
            elif token.kind is TokenKind.CHANGE_TIME:
                time = token.data
            elif token.kind is TokenKind.CHANGE_VECTOR:
                changes[time] = token.data.value
    assert (changes[10**11], changes[2 * 10**11]) == (4, 12)


def test_spice_writes_a_deck_that_runs_as_it_is(folder, need_tool):
    need_tool("ngspice")
    assert "ngspice differs by at most" in neurohw("spice rc.json --time 1us --check -o rc.cir")
    printed = re.search(r"^final_n_u += +(\S+)", run_deck((folder / "rc.cir").read_text())[0], re.MULTILINE)
    assert float(printed[1]) == pytest.approx(1 - np.exp(-1), abs=1e-4)


@pytest.mark.parametrize("data", ["", "--data v.npy"])
@pytest.mark.slow
def test_the_built_twin_gives_the_codes_of_the_ode(rng, data):
    rows = rng.uniform(0, 1, (300, 1))
    np.save("v.npy", rows[:20])
    np.save("fresh.npy", rows[20:])
    neurohw(f"build adc.json -o out {data}")
    neurohw("run out --data fresh.npy --engine fixed -o codes.npy")
    assert np.array_equal(np.load("codes.npy"), BatchSimulator(converter(4)).run(rows=rows[20:])["code"][0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("adc -o a", "--bits"),
        ("adc --bits 4 --tolerance 5 -o a", "cannot be 500%"),
        ("adc --bits 4 --trials 99999999999 -o a", "memory"),
        ("adc --bits 4 --trials -1 -o a", "-1 trials"),
        ("adc --bits 4 --series E7 -o a", "not a series"),
        ("adc --bits 4 --offset 1mA -o a", "offset '1mA'"),
        ("adc --bits 4 --parts 741 -o a", "not a set of parts"),
        ("adc --bits 4 --rate 1GHz -o a", "nearest that can be built is 57 kHz"),
        ("adc --bits 4 --parts ideal --rate 1GHz -o a", "nearest that can be built"),
        ("adc --bits 4 --supply 50V -o a", "nearest that can be is 36 V"),
        ("adc --bits 4 --source -5 -o a", "nearest that can be is 0 ohm"),
        ("adc --bits 4 --temperature 70:0 -o a", "Give LOW:HIGH"),
        ("adc --bits 4 --temperature nan -o a", "Give LOW:HIGH"),
        ("adc --bits 4 --temperature -100:20 -o a", "nearest range that can be is -55:20"),
        ("adc --bits 4 --tempco 5 -o a", "such as 25ppm"),
        ("adc --bits 4 --topology staged --supply 5V -o a", "use the successive one"),
        ("adc --bits 4 --calibrate --temperature 0:70 -o a", "learns at one temperature"),
        ("adc --netlist adc.json --source 1k -o a", "--source cannot change"),
        ("adc --bits 4 --gbw 1THz -o a", "nearest that can be is 10 GHz"),
        ("adc --bits 4 --vref 1kV -o a", "nearest that can be is 30 V"),
        ("adc --bits 4 --tolerance 1ppm -o a", "nearest that can be is 0.001%"),
        ("adc --bits 4 --calibrate --tolerance 30% -o a", "nearest that can be is 10%"),
        ("adc --bits 4 --calibrate --topology staged -o a", "no spare bits"),
        ("adc --bits 4 --calibrate --trials 0 -o a", "0 trials"),
        ("adc --bits 4 --topology successive --parts ideal -o a", "real parts only"),
        ("adc --netlist adc.json --gain 5 -o a", "--gain cannot change"),
        ("adc --netlist adc.json --bits 5 -o a", "4 bits, not 5"),
        ("adc --netlist rc.json -o a", "a converter has one input"),
        ("sim rc.json -o a.txt", "End it in"),
        ("sim rc.json --steps 3 -o a.csv", "no clock"),
        ("sim rc.json --probe nothing -o a.csv", "no net is called 'nothing'"),
        ("sim and.json --time 1us -o a.csv", "--steps"),
        ("sim and.json --steps 99999999999 -o a.csv", "memory"),
        ("sim adc.json --time 1000s -o a.csv", "memory"),
        ("sim and.json --data x.csv -o x.csv", "also an input"),
        ("spice rc.json -o x.csv", "End it in .cir"),
        ("fit linear --data x.csv --target 2 -o other.json", "not a netlist"),
        ("sim other.json -o a.csv", "neurohw-netlist"),
        ("spice and.json -o a.cir", "no analog cells"),
    ],
)
def test_bad_input_leaves_nothing_behind(folder, line, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in neurohw(line, status=2)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_settling_time_is_not_made_up_between_distant_points():
    assert "before the first point" in neurohw("sim rc.json --time 100s -o a.csv")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"capacitance"', '"capacity"', "capacity: there is no such field. Use only .*capacitance"),
        ('"version": 2', '"version": "2"', "lacks a version number"),
    ],
)
def test_a_slip_in_an_edited_netlist_is_named(folder, old, new, message):
    (folder / "edited.json").write_text((folder / "rc.json").read_text().replace(old, new))
    assert re.search(f"edited.json: .*{message}", neurohw("show edited.json", status=2))


@pytest.mark.parametrize("line", ["show huge.json", "show huge.blif", "build and.json --formats huge.json -o out"])
def test_a_huge_file_is_refused_unread(folder, line):
    for name in ("huge.json", "huge.blif"):
        with (folder / name).open("wb") as sparse_file:
            sparse_file.truncate(2 * 10**9)
    assert "MB that such a file may take" in neurohw(line, status=2)


def test_a_formats_file_with_an_endless_number_is_refused(folder):
    (folder / "formats.json").write_text(f'{{"x": {"9" * 5000}}}')
    assert "formats.json: is not valid JSON" in neurohw("build and.json --formats formats.json -o out", status=2)
