from dataclasses import fields

from neurohw.fixed import quantise as quantiser
from neurohw.fixed.budget import Budget
from neurohw.fixed.cost import CostModel
from neurohw.fixed.ports import Ports
from neurohw.hdl.parallel import PARALLEL_COST

UNROLLED = PARALLEL_COST
STORED = CostModel(size=lambda design: 0, unrolled=False, max_weight_bits=12, max_operand_bits=14, wider=((24, 24),))


def quantise(netlist, data=None, **options):
    """The quantiser, with the budget's and the ports' options as keywords."""
    budget, ports = (
        {f.name: options.pop(f.name) for f in fields(kind) if f.name in options} for kind in (Budget, Ports)
    )
    return quantiser.quantise(netlist, data, budget=Budget(**budget), ports=Ports(**ports), **options)
