"""The methods that keep the user's network: building it as it is, and rounding it at the highest price that passes."""

from dataclasses import replace
from math import inf

import numpy as np

from neurohw.errors import InputError
from neurohw.fixed.calibration import Calibration
from neurohw.fixed.lowering.design import lower
from neurohw.fixed.search.task import Candidate, Method, Task
from neurohw.progress import task as progress

_PRICES_TRIED = 10
# The search ends at this share of the aim. Size matters less to a user who has named no budget.
_CLOSE_ENOUGH = 0.93
_CLOSE_ENOUGH_UNASKED = 0.7
# In multiples of the harm that fills the budget.
_FIRST_PRICE = 1e-3
_HIGHEST_PRICE = 100
_RETREAT = 0.8
"""Each miss lowers the price by one more such factor, so that a row on a boundary is served in the end."""
_AFTER_OVERFLOW = 100
_REFITS = 2
"""How often the widest words are fitted again, to the inputs on which they missed."""


class AsItIs(Method):
    """The model's own integer form."""

    attempts = 1

    @staticmethod
    def suits(task: Task) -> bool:
        return task.exact is not None

    def propose(self, aim: float, size_to_beat: float) -> Candidate | None:
        assert self.task.exact is not None
        return self.task.screened(self.task.exact)


class RoundedNetwork(Method):
    """Every format is chosen for the least harm plus a price times its cost. Wider words follow if need be."""

    attempts = 9
    replacement: str | None = None

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.netlist = task.netlist
        self.closest: Candidate | None = None
        """Of the designs that failed their screening, the one that used the least of the budget."""
        self._costs = task.settings.cost.by_width
        self._price = _FIRST_PRICE * task.judge.slack**2
        self._highest_price = _HIGHEST_PRICE * task.judge.slack**2
        self._last: Candidate | None = None
        self._misses = 0
        self._close_enough = _CLOSE_ENOUGH if task.goal.is_traded else _CLOSE_ENOUGH_UNASKED
        if task.judge.evidence.is_slow:
            self._close_enough **= 4

    @staticmethod
    def suits(task: Task) -> bool:
        return task.exact is None

    def propose(self, aim: float, size_to_beat: float) -> Candidate | None:
        if self._last is not None:
            self._misses += 1
            self._highest_price = self._price * _RETREAT**self._misses
            self._price = min(self._price * (aim / max(self._last.verdict.share, 1e-3)) ** 2, self._highest_price)
        passing = None
        refits = 0
        is_slow = self.task.judge.evidence.is_slow
        calibration = self._calibration()
        while refits <= _REFITS:
            tried = self._try_prices(calibration, aim, size_to_beat)
            if tried is None:
                break
            self._price = _best_price(tried, aim)
            best = tried[self._price]
            if best.verdict.passes:
                passing = best
            elif self.closest is None or best.verdict.share < self.closest.verdict.share:
                self.closest = best
            is_widest = len(self._costs) == 1
            # Wider words can double a memory, so narrow ones that pass at all get a second chance.
            may_miss_aim = is_widest or self._misses < 2
            if best.verdict.share <= (1 if may_miss_aim else aim):
                break
            if is_widest:
                refits += 1
            else:
                self._costs = self._costs[1:]
            if is_slow:
                # A price that did far worse than these words' best is too high for any.
                self._price = max(at for at in tried if tried[at].verdict.share <= 2 * best.verdict.share)
            else:
                self._price = max(tried)
                self.task.judge.seek(best.lowered.design)
            if (is_widest or not is_slow) and refits <= _REFITS:
                calibration = self._calibration(is_refit=refits > 0)
        self._last = passing or self._last
        return passing

    def _calibration(self, *, is_refit: bool = False) -> Calibration:
        """From fresh samples, which include the hard inputs that the judge has found so far."""
        judge = self.task.judge
        # Samples near the boundaries may have left out a whole class, as they do where inputs take few values.
        only_ranks = self.task.settings.saturates and not is_refit
        return judge.evidence.calibrate(self.netlist, judge.harm, only_ranks=only_ranks)

    def _try_prices(self, calibration: Calibration, aim: float, size_to_beat: float) -> dict[float, Candidate] | None:
        """Designs by their price, closing in on the aim. None if no design can be smaller than `size_to_beat`."""
        settings = replace(self.task.settings, cost=self._costs[0], calibration=calibration)
        tried: dict[float, Candidate] = {}
        price: float | None = self._price
        with progress("Choosing formats", _PRICES_TRIED) as advance:
            while price is not None and len(tried) < _PRICES_TRIED:
                try:
                    lowered = lower(self.netlist, replace(settings, price=price), self.task.policy)
                except InputError:
                    # Formats this fine overflow the integer netlist, so only coarser ones can be tried.
                    if tried:
                        break
                    if price * _AFTER_OVERFLOW < self._highest_price:
                        price *= _AFTER_OVERFLOW
                        continue
                    if self.closest is None and self._last is None:
                        raise
                    return None
                tried[price] = candidate = self.task.screened(lowered, self.replacement)
                advance(1)
                if size_to_beat < inf and candidate.size * min(candidate.verdict.share / aim, 1) > size_to_beat:
                    return None
                price = self._next_price(price, tried, aim)
        return tried

    def _next_price(self, price: float, tried: dict[float, Candidate], aim: float) -> float | None:
        """From the designs that were `tried`, the latest at `price`. None ends the search."""
        shares = {at: max(each.verdict.share / aim, 1e-3) for at, each in tried.items()}
        passing = max((at for at in shares if shares[at] <= 1), default=0.0)
        failing = min((at for at in shares if at > passing), default=inf)
        may_rise = price < self._highest_price
        is_good = shares[price] <= 1 and (shares[price] > self._close_enough or not may_rise)
        is_bracketed = failing * self._close_enough**2 < passing
        has_widest_words = not passing and any(
            _is_level(tried[price], at / price, shares[at] / shares[price]) for at in shares
        )
        if is_good or is_bracketed or has_widest_words:
            return None
        # A higher price gives coarser formats, and the error grows about as its square root.
        wanted_share = (1 + self._close_enough) / 2
        guess = price * np.clip((wanted_share / shares[price]) ** 2, 1e-3, 30)
        if not passing and len(shares) > 1:
            guess = min(guess, price / 3 ** (len(shares) - 1))
        if passing and failing < inf:
            middle = np.sqrt(passing * failing)
            reach = (failing / passing) ** 0.3
            guess = np.clip(guess, middle / reach, middle * reach)
        return min(float(guess), self._highest_price)


def _is_level(latest: Candidate, price_ratio: float, share_ratio: float) -> bool:
    """Whether a far lower price has brought next to nothing."""
    worst = max(latest.verdict.findings)
    # A count of changed classes stays level until the next of them is served, and so tells later than an error does.
    is_counted = worst.limit in ("agreement", "accuracy_drop")
    if price_ratio > 5 and not is_counted and abs(share_ratio - 1) < 0.002:
        return True
    return price_ratio > (1e6 if worst.is_count else 999) and share_ratio < 1.1


def _best_price(tried: dict[float, Candidate], aim: float) -> float:
    """The highest that meets the aim, or else the one that comes closest."""
    meeting = [price for price, candidate in tried.items() if candidate.verdict.share <= aim]
    return max(meeting) if meeting else min(tried, key=lambda price: tried[price].verdict.share)
