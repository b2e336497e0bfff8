"""Searching one knob for the cheapest design that meets the budget."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.judge import Judge, Verdict
from neurohw.fixed.lowering.design import Lowered
from neurohw.progress import task

_ATTEMPTS = 10
_CLOSE_ENOUGH = 0.93


@dataclass(frozen=True)
class Candidate:
    lowered: Lowered
    verdict: Verdict

    @property
    def passes(self) -> bool:
        return self.verdict.strain <= 1


def search_price(lower_at: Callable[[float], Lowered], judge: Judge, price: float) -> Candidate:
    """The design at the highest price that passes, or else the one that comes closest.

    A higher price gives coarser formats, and the strain grows about as its square root.
    """
    tried: dict[float, Candidate] = {}
    with task("Choosing formats", _ATTEMPTS) as advance:
        for _ in range(_ATTEMPTS):
            try:
                lowered = lower_at(price)
            except InputError:
                # Formats this fine overflow the integer netlist, so nothing finer can be tried.
                if not tried:
                    raise
                break
            tried[price] = candidate = Candidate(lowered, judge(lowered.design))
            advance(1)
            passing = max((each for each in tried if tried[each].passes), default=0.0)
            failing = min((each for each in tried if each > passing), default=np.inf)
            if (candidate.passes and candidate.verdict.strain > _CLOSE_ENOUGH) or failing < 1.15 * passing:
                break
            guess = price * np.clip((0.96 / max(candidate.verdict.strain, 1e-3)) ** 2, 1e-3, 30)
            if not passing and len(tried) > 2:
                guess = min(guess, price / 2 ** len(tried))
            if passing and np.isfinite(failing):
                middle, reach = np.sqrt(passing * failing), (failing / passing) ** 0.3
                guess = np.clip(guess, middle / reach, middle * reach)
            price = float(guess)
    best = max((each for each in tried if tried[each].passes), default=None)
    return tried[best] if best else min(tried.values(), key=lambda each: each.verdict.strain)
