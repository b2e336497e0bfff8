"""What `add_to_litex` adds to a design. tests/test_integration_tutorial.py runs firmware on one."""

import pytest

import neurohw
from neurohw.errors import InputError


@pytest.fixture
def make_soc(need_package):
    need_package("litex")
    from tests.processor.litex_board import make_soc

    return make_soc


@pytest.mark.parametrize("bus_standard", ["wishbone", "axi-lite"])
def test_each_copy_gets_its_region_and_its_interrupt(bus_standard, make_soc, built_for):
    built = built_for("axi-lite", arch="parallel")
    soc = make_soc(bus_standard=bus_standard)
    neurohw.add_to_litex(soc, built)
    neurohw.add_to_litex(soc, str(built.folder), name="twin", origin=0x9000_0000)
    soc.finalize()
    assert soc.mem_regions["twin"].origin == 0x9000_0000 and not soc.mem_regions["net"].cached
    assert soc.constants["NET_INTERRUPT"] != soc.constants["TWIN_INTERRUPT"]
    sources = [path for path, *_ in soc.platform.sources]
    assert sources.count(str(built.peripheral_verilog)) == sources.count(str(built.verilog)) == 1


def test_mistakes_are_named(make_soc, built_for):
    built = built_for("wishbone", lanes=2)
    soc = make_soc()
    with pytest.raises(InputError, match="a str is no LiteX design"):
        neurohw.add_to_litex("soc", built)
    with pytest.raises(InputError, match="already has a part called 'rom'"):
        neurohw.add_to_litex(soc, built, name="rom")
    with pytest.raises(InputError, match="'my net' is not a Verilog identifier"):
        neurohw.add_to_litex(soc, built, name="my net")
    soc.finalize()
    with pytest.raises(InputError, match="Add the core before you build it"):
        neurohw.add_to_litex(soc, built)


def test_two_different_cores_cannot_share_the_name_of_their_module(make_soc, built_for):
    soc = make_soc()
    neurohw.add_to_litex(soc, built_for("wishbone", lanes=2))
    with pytest.raises(InputError, match="already has another net.v. Build this core with another --name"):
        neurohw.add_to_litex(soc, built_for("axi-lite", arch="parallel"), name="other")
