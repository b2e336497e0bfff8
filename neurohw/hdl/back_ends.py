"""The core of each back end, by the name of its architecture."""

from neurohw.hdl.core import Core
from neurohw.hdl.dataflow import DataflowCore
from neurohw.hdl.folded import FoldedCore
from neurohw.hdl.parallel import ParallelCore

BACK_ENDS: dict[str, type[Core]] = {core.architecture: core for core in (ParallelCore, FoldedCore, DataflowCore)}
