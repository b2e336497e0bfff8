"""Why a budget was missed, and what mends it. Each remedy is tried, by quantising again, before it is offered."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from neurohw.errors import BudgetError, InputError, NeurohwError
from neurohw.fixed.budget import Budget, Tolerance
from neurohw.fixed.judging.judge import Judge, Verdict, float_predictor
from neurohw.fixed.request import Request
from neurohw.fixed.search.task import Candidate
from neurohw.netlist import Format

_SPARE = 1.3
"""A budget that is offered in place of the missed one leaves this much room above what was reached."""
_LOOSENINGS = 1, 2, 5
_LARGE_OFFSET = 200
_COARSEST_SHARE, _COARSEST_DECIBELS = 0.5, -6
"""A looser budget than these would allow a core that is no use."""


class MissedBudgetError(Exception):
    """`closest` is the design that used the least of the budget, or else why none could be made."""

    def __init__(self, judge: Judge, closest: Candidate | InputError) -> None:
        self.judge = judge
        self.closest = closest


class _Remedy(NamedTuple):
    text: str
    request: Request


def refusal(miss: MissedBudgetError, request: Request, quantise: Callable[[Request], object]) -> NeurohwError:
    """The error for the user. `quantise` raises if a request cannot be met."""

    def first_that_works(remedies: Iterator[_Remedy]) -> list[str]:
        for remedy in remedies:
            try:
                quantise(remedy.request)
            except (MissedBudgetError, NeurohwError):
                continue
            return [remedy.text]
        return []

    texts = first_that_works(_causes(miss.judge, request))
    if isinstance(miss.closest, InputError):
        if not texts:
            return miss.closest
        cause = "its values would need more bits than a core can have"
    else:
        verdict = miss.closest.verdict
        cause = f"in the best design, {max(verdict.findings).text}"
        texts += first_that_works(_looser_budgets(verdict, miss.judge, request))
    advice = ", or ".join(texts) or "if the model has huge weights that cancel, retrain it with regularisation"
    subject = "the budget cannot be met" if request.budget.is_named else "the model cannot be followed closely"
    return BudgetError(f"{subject}: {cause}. {advice[0].upper()}{advice[1:]}.")


def _causes(judge: Judge, request: Request) -> Iterator[_Remedy]:
    """Changes to the data or the formats, the likeliest first."""
    data = judge.data
    ports = request.ports
    if data.stray and not judge.goal.netlist.has_state:
        is_kept = ~data.is_stray
        labels = None if data.truth is None else np.reshape(np.asarray(request.labels), (len(is_kept), -1))[is_kept]
        others = int(data.is_stray.sum()) - 1
        rows = f"that row and {others:,} like it" if others else "that row"
        text = f"{data.stray.describe(judge.goal.netlist.input_columns)}: correct or drop {rows}"
        yield _Remedy(text, replace(request, runs=data.rows[None, is_kept], labels=labels))
    if isinstance(ports.inputs, Format):
        finer = _finer_format(judge)
        if finer is not None:
            yield _Remedy(f"use --input-format {finer}", replace(request, ports=replace(ports, input_format=finer)))
    if ports.inputs is not None:
        yield _Remedy("leave out --input-format", replace(request, ports=replace(ports, input_format=None)))
    if isinstance(ports.outputs, Format):
        yield _Remedy("leave out --output-format", replace(request, ports=replace(ports, output_format=None)))
    if request.sets_inner_formats:
        yield _Remedy("leave out the formats that you set", replace(request, formats=None, precision=None))
    if ports.limits is not None:
        yield _Remedy("leave out --input-range", replace(request, ports=replace(ports, input_range=None)))
    sampler = judge.evidence.sampler
    spans = sampler.high - sampler.low
    has_large_offset = ((np.maximum(sampler.low, -sampler.high) > _LARGE_OFFSET * spans) & (spans > 0)).any()
    if ports.inputs is None and has_large_offset:
        text = "use --input-format free, so that the host takes away the large offset of the inputs"
        yield _Remedy(text, replace(request, ports=replace(ports, input_format="free")))


def _finer_format(judge: Judge) -> str | None:
    """The narrowest format that holds the data, and in which the float model uses half of the budget."""
    rows = judge.data.rows
    signed = bool(rows.min() < 0)
    whole_bits = int(np.frexp(max(rows.max(), -rows.min()))[1])
    exact = float_predictor(judge.goal, judge.goal.netlist)
    for width in range(4, 33, 2):
        fraction = int(np.clip(width - signed - whole_bits, -128, 128))
        snap = Format.fixed(width, fraction, signed=signed).snap
        findings = judge.screen(lambda runs, snap=snap: exact(snap(runs))).findings  # type: ignore[misc]
        if all(each.share <= 0.5 for each in findings if each.place != "across the ports"):
            return f"{'s' if signed else 'u'}{width}.{fraction}"
    return None


def _looser_budgets(verdict: Verdict, judge: Judge, request: Request) -> Iterator[_Remedy]:
    for loosening in _LOOSENINGS:
        options = _options_reached(verdict, judge, loosening)
        if not options or any(map(_is_no_use, options.items())):
            return
        keeps_network = request.budget.keep_network or not request.budget.is_named
        text = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
        if keeps_network:
            text += " --keep-network"
        fields = {name: value if "error" in name else float(value) for name, value in options.items()}
        budget = Budget(**fields, keep_network=keeps_network, max_logic=request.budget.max_logic)  # type: ignore[arg-type]
        yield _Remedy(f"ask for what it reaches, with {text}", replace(request, budget=budget))


def _is_no_use(option: tuple[str, str]) -> bool:
    name, value = option
    if name == "agreement":
        return float(value) <= 1 - _COARSEST_SHARE / 2
    if value.endswith("dB"):
        return float(value.removesuffix("dB")) > _COARSEST_DECIBELS
    return not value.endswith("units") and float(value) >= _COARSEST_SHARE


def _options_reached(verdict: Verdict, judge: Judge, loosening: float) -> dict[str, str]:
    """A budget that the best design meets, by the fields of `Budget`. Only --max-error holds across the ports."""
    limits = judge.goal.limits
    budget = judge.goal.budget

    def factor(limit: str, *, across_ports: bool = False) -> float:
        own = [each for each in verdict.findings if each.limit == limit]
        share = max((each.share for each in own if across_ports or each.place != "across the ports"), default=0)
        return loosening * (_SPARE * share if share > 1 else 1)

    options = {}
    if budget.accuracy_drop is not None:
        options["accuracy_drop"] = str(
            Tolerance(budget.accuracy_drop * max(factor("accuracy_drop"), factor("agreement")))
        )
    elif limits.agreement is not None:
        misses = max(1 - limits.agreement, 1e-4) * factor("agreement")
        options["agreement"] = f"{1 - float(f'{misses:.2g}'):.6g}"
    if limits.rms is not None:
        # With no --max-error, the limit on a row follows from the RMS one, and by default it is twice as loose.
        by_rows = 1 if budget.worst else factor("worst") * (1 if budget.rms else 2)
        options["error"] = str(limits.rms.times(max(factor("rms"), by_rows)))
    if budget.worst is not None:
        options["max_error"] = str(budget.worst.times(factor("worst", across_ports=True)))
    if limits.relative is not None:
        options["relative_error"] = str(Tolerance(limits.relative * factor("relative")))
    return options
