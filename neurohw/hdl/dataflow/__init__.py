"""The dataflow back end: hardware for each layer, all at work at once on a stream of pixels."""

from neurohw.hdl.dataflow.core import ANY_MULTIPLIERS, DataflowCore
from neurohw.hdl.dataflow.planner import Planner, why_not

__all__ = ["ANY_MULTIPLIERS", "DataflowCore", "Planner", "why_not"]
