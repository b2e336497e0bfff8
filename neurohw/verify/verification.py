"""What a check that passed has covered."""

from neurohw.netlist.values import Value


class Verification(Value):
    """A check that passed. `data_rows` of the `vectors` were the caller's.

    `exhaustive` means that they held every sample of a design without state. The built-in simulator also gives the
    longest `latency` and `interval` that it saw.
    """

    simulator: str
    vectors: int
    data_rows: int
    exhaustive: bool
    latency: int | None = None
    interval: int | None = None
    samples: int | None = None
    """How many different samples there are, if all were sent."""
    clocked: bool = False
    longest_run: int | None = None
    """In samples since a reset."""
    longest_stall: int | None = None
    """In cycles."""
    edges: tuple[int, int] | None = None
    """Of the ties, saturation edges and thresholds, with their neighbours: those met, and those aimed at."""
    caveats: tuple[str, ...] = ()

    def _claim(self) -> str:
        return "the Verilog equals the integer netlist"

    def _scope(self) -> str:
        samples = self.samples or self.vectors
        if not self.exhaustive:
            return f"{self.vectors:,} vectors" + f", {self.data_rows:,} of them from the data" * bool(self.data_rows)
        if self.clocked or self.latency:
            return f"each of the {samples:,} samples, though not in every order"
        return f"each of the {samples:,} samples" if self.caveats else f"all {samples:,} inputs"

    def _details(self) -> list[str]:
        lines = []
        if self.edges:
            lines.append("met {:,} of {:,} ties, saturation edges and thresholds".format(*self.edges))
            lines[-1] += "; no input was found for the rest" * (self.edges[0] < self.edges[1])
        if self.longest_run:
            stall = f", and the longest stall {self.longest_stall:,} cycles" if self.longest_stall else ""
            lines.append(f"the longest sequence had {self.longest_run:,} samples{stall}")
        return [*lines, *self.caveats]

    def __str__(self) -> str:
        return "\n  ".join([f"{self._claim()} on {self._scope()} ({self.simulator} simulator)", *self._details()])
