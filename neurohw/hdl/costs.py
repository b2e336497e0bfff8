"""What each layer of a core takes, and each unit that its layers share."""

from typing import NamedTuple

from neurohw.hdl.estimate import count_parts, priced
from neurohw.hdl.family import Family
from neurohw.hdl.resources import Resources
from neurohw.hdl.rtl_builder import RtlBuilder


class PartCost(NamedTuple):
    """The layer that holds `cell` pays. With no cell, it is the unit called `name`, which all layers share."""

    name: str
    cell: str | None
    resources: Resources = Resources()
    memory_bits: int = 0
    cycles: int = 0


def scope_costs(circuit: RtlBuilder, family: Family) -> list[PartCost]:
    """Those of a counted circuit's scopes and charges. What lies in no scope is left out."""
    costs = [PartCost("", each.cell, memory_bits=each.memory_bits, cycles=each.cycles) for each in circuit.charges]
    for scope in circuit.scopes[1:]:
        resources = priced(*count_parts(scope.tally, family), family)
        # The layers have been charged for what they keep in a shared memory.
        memory_bits = scope.tally.memory_bits.total() if scope.cell else 0
        costs.append(PartCost(scope.name, scope.cell, resources, memory_bits))
    return costs
