import re

import pytest

from neurohw.errors import CheckError
from neurohw.formats.spice import Deck, spice_deck
from neurohw.netlist import Circuit
from neurohw.networks.converters import converter
from neurohw.tools.ngspice import compare_with_ngspice, run_deck
from neurohw.tools.run import ToolError
from tests.reference_circuits import delta_modulator, everything, rc_section


@pytest.fixture(autouse=True)
def ngspice(need_tool):
    need_tool("ngspice")


@pytest.mark.parametrize(
    ("netlist", "time", "rows"),
    [
        (everything(), "10us", None),
        (delta_modulator(), "12us", None),
        (converter(4, gbw="100MHz"), None, [0.3, 0.8]),
        (converter(3, "annealed"), None, [0.4]),
        (rc_section(lambda c: c.pulse("1us", period="1us", delay="1us"), temperature=300), "3us", None),
    ],
)
def test_ngspice_agrees(netlist, time, rows):
    assert compare_with_ngspice(netlist, time, rows).largest_difference < 2e-4


def test_a_wrong_deck_is_caught(monkeypatch):
    text = Deck.text
    monkeypatch.setattr(Deck, "text", lambda *arguments: text(*arguments).replace(" 10000\n", " 10100\n"))
    with pytest.raises(CheckError, match="ngspice differs by at most .* at 'u'"):
        compare_with_ngspice(rc_section(lambda c: c.dc(1)), "3us")


def test_names_stay_names():
    circuit = Circuit("title\n.control\necho injected\n.endc")
    source = circuit.dc(1, name="gnd")
    for name in ("a b", "A_B", "0", "time", "é;`x`"):
        node = circuit.nodes(1, "1nF", name=name)
        circuit.connect(source, node, "1k")
        source = node
    netlist = circuit.build(source)
    assert "\ninjected" not in run_deck(spice_deck(netlist, "5us"))[0]
    assert compare_with_ngspice(netlist, "5us").largest_difference < 1e-4


def test_words_that_ngspice_keeps_are_good_names():
    words = (
        "value table limit agauss gauss aunif unif gt lt ge le eq ne and or not temper hertz time pi e all poly vol cur"
    )
    circuit = Circuit()
    for number, word in enumerate([*words.split(), "params", "dc", "ac", "pwl", "sin", "ic", "off", "gnd", "v", "i"]):
        node = circuit.nodes(1, "1nF", name=word)
        circuit.connect(circuit.dc(0.01 * number, name=f"{word}!"), node, "-1k")
        circuit.connect(circuit.amplifier(node, 2, name=f"{word}?"), node, "-5k")
        circuit.connect(circuit.amplifier(node, 2, pole="1us", name=f"{word}="), node, "-5k")
    assert compare_with_ngspice(circuit.build(node), "2us").largest_difference < 1e-3


@pytest.mark.parametrize("name", ["value", "table", "limit", "agauss", "temper"])
def test_such_a_word_can_name_an_amplifier_and_the_deck_needs_no_control_block(name):
    circuit = Circuit()
    node = circuit.nodes(1, "1nF")
    circuit.connect(circuit.amplifier(node, 1, name=name), node, "-1k")
    deck = spice_deck(circuit.build(node), "20us")
    assert "\n.tran " in deck and ".control" not in deck
    # The root of u = -expit(4 u).
    assert float(re.search(rf"^final_n_{name} += +(\S+)", run_deck(deck)[0], re.M)[1]) == pytest.approx(
        0.26065, abs=1e-4
    )


def test_a_failure_that_ngspice_shrugs_off_is_raised():
    with pytest.raises(ToolError, match="ngspice failed"):
        run_deck("* nothing\nV1 a 0 1\nV2 a 0 2\n.control\ntran 1u 2u\nquit\n.endc\n.end\n")
