"""The parallel back end: constant weights as shared adders on carry chains, one result per clock."""

from neurohw.hdl.parallel.core import PARALLEL_COST, ParallelCore, parallel_cost
from neurohw.hdl.parallel.partition import Probe

__all__ = ["PARALLEL_COST", "ParallelCore", "Probe", "parallel_cost"]
