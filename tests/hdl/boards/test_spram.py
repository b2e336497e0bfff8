"""What a folded core does with the room in single-port RAM, checked through the link on the host's frames."""

import pytest

from neurohw.errors import CheckError
from neurohw.flow.digital.bitstream import link_verilog
from neurohw.flow.digital.link_check import check_link
from neurohw.hdl.boards.catalogue import BOARDS
from neurohw.hdl.boards.device import Device
from neurohw.hdl.folded import FoldedCore, Folding, engine
from neurohw.hdl.folded.microprogram import Store
from neurohw.verify.circuit import read_verilog
from tests.layered_netlists import attention_network, random_layered_design
from tests.random_netlists import random_codes

PART = BOARDS["icebreaker"].part


def checked_in_spram(core, folder):
    """The names of the device's scopes."""
    device = Device(core, uses_spram=True)
    (folder / "link.v").write_text(link_verilog(device))
    circuit = read_verilog(folder / "link.v", "link")
    check_link(circuit, core.design, device.layout(), device.weights, random_codes(core.design, 20))
    return {scope.name for scope in device._counted.circuit.scopes}


@pytest.mark.parametrize(("lanes", "is_shared"), [(1, True), (3, True), (4, True), (8, False)])
def test_the_keys_and_values_lie_among_the_weights_if_each_lane_has_a_block(lanes, is_shared, tmp_path):
    core = FoldedCore(attention_network(1, tokens=18, mixes_widths=True), Folding(lanes, word_bits=64))
    assert ("factors" not in checked_in_spram(core, tmp_path)) == is_shared
    assert Device(core, uses_spram=True).estimate(PART).spram <= PART.resources.spram


def test_a_pass_that_read_weights_while_keys_were_written_would_be_caught(tmp_path, monkeypatch):
    def hasty(program, latencies, pauses=engine.pauses):
        waits = zip(program.passes, pauses(program, latencies), strict=True)
        return [1 if each.store is Store.FACTORS else wait for each, wait in waits]

    monkeypatch.setattr(engine, "pauses", hasty)
    with pytest.raises(CheckError):
        checked_in_spram(FoldedCore(attention_network(1, tokens=5), Folding(4, word_bits=64)), tmp_path)


def test_weights_of_many_widths_take_less_logic_than_in_block_ram():
    core = FoldedCore(attention_network(1, tokens=18, mixes_widths=True), Folding(8, word_bits=64))
    in_block_ram, in_spram = (Device(core, uses_spram=each)._counted.circuit.scopes for each in (False, True))
    multiplexers = [
        next(scope.tally.logic["mux"] for scope in scopes if scope.name == "lanes")
        for scopes in (in_block_ram, in_spram)
    ]
    assert multiplexers[1] < multiplexers[0]


@pytest.mark.parametrize("seed", [6, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (8, 9, 14, 16))])
def test_random_layers(seed, tmp_path):
    folding = Folding(lanes=[8, 3, 4, 2, 6][seed % 5], word_bits=64, overlaps=seed % 3 > 0)
    checked_in_spram(FoldedCore(random_layered_design(seed), folding), tmp_path)
