"""An AXI4-Stream wrapper around an emitted core, with the port names that vendor tools recognise."""

from neurohw.hdl.core import Core
from neurohw.hdl.layout import Layout
from neurohw.hdl.verilog import check_module_name
from neurohw.templates import render

DEFAULT_WIDTH = 32
"""Of the beats in which the wrapper sends a core's packed words."""


def emit_axi_wrapper(core: Core, name: str = "top") -> str:
    """The text of the module `name`_axis, which instantiates the emitted core `name`.

    A core on a bus needs only wires. Any other gets its packed words cut into beats of the wrapper's parameter `WIDTH`.
    That logic stands in the template, since Amaranth has no parameters.
    """
    check_module_name(name)
    values: dict[str, object] = {"name": name, "bus": core.bus, "design": core.design}
    if core.bus is None:
        values["sample"] = Layout.packed(core.design.inputs, DEFAULT_WIDTH)
        values["result"] = Layout.packed(core.design.outputs, DEFAULT_WIDTH)
    kind = {"is_combinational": core.is_combinational, "is_reloadable": core.is_reloadable}
    return render("hdl/front_ends/axi.v.jinja", **values, **kind)
