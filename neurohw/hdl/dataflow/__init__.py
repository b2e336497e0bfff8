"""The dataflow back end: a small folded engine for each layer, and all of them at work at once."""

from neurohw.hdl.dataflow.core import ANY_MULTIPLIERS, DataflowCore
from neurohw.hdl.dataflow.stages import Sizes, why_not

__all__ = ["ANY_MULTIPLIERS", "DataflowCore", "Sizes", "why_not"]
