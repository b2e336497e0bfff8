"""From a fault that the bench has seen to an error that the user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager

from neurohw.errors import CheckError
from neurohw.verify.bench import Bench, Fault
from neurohw.verify.mismatch import Mismatch


@contextmanager
def explained(bench: Bench, *, thorough: bool = False) -> Iterator[None]:
    contract = bench.contract
    try:
        yield
    except Fault as fault:
        if fault.cause:
            raise CheckError(f"{contract.name} {fault.cause}, at result {fault.step:,}.") from None
        when = " under gaps, back-pressure and reset" * (fault.stimulus.gaps is not None and contract.can_wait)
        history = fault.stimulus.rows[fault.lane, : fault.step + 1]
        raise Mismatch(contract, history, fault.actual, bench.circuit, when) from None
