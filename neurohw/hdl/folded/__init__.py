"""The folded back end: a few MAC lanes shared over time, run by a small sequencer over block RAM."""

from neurohw.hdl.folded.core import FOLDED_COST, FoldedCore, Folding

__all__ = ["FOLDED_COST", "FoldedCore", "Folding"]
