"""What a check that passed has covered."""

from neurohw.netlist.values import Value

_HOLES_SHOWN = 8
_INPUTS_SHOWN = 16


class Hole(Value):
    """Something that never happened: a `branch`, the outcome of a `comparison` or a `toggle`, at a file and line."""

    kind: str
    place: str
    what: str

    def __str__(self) -> str:
        return f"{self.place}: {self.what}"


class Coverage(Value):
    """Each pair is how many were seen, of how many. `print` lists every hole."""

    branches: tuple[int, int]
    comparisons: tuple[int, int]
    toggles: tuple[int, int]
    holes: tuple[Hole, ...]

    def lines(self, most: int | None = None) -> list[str]:
        tallies = {"branches": self.branches, "outcomes of comparisons": self.comparisons, "toggles": self.toggles}
        counts = ", ".join(f"{seen:,} of {total:,} {kind}" for kind, (seen, total) in tallies.items() if total)
        if not counts:
            return []
        shown = self.holes[:most]
        lines = [f"covered {counts}", *(f"  {hole}" for hole in shown)]
        if len(shown) < len(self.holes):
            lines.append(f"  and {len(self.holes) - len(shown):,} more, in `coverage.holes`")
        return lines

    def __str__(self) -> str:
        return "\n".join(self.lines())


class LargestError(Value):
    """In real units, where the least of the tolerance was left. With `by_class`, `error` is how far the model scored
    the module's class below its best, and `actual` holds that class."""

    error: float
    allowed: float
    by_class: bool
    input: tuple[float, ...]
    expected: tuple[float, ...]
    actual: tuple[float, ...]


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
    frame: tuple[int, int] | None = None
    """The height and the width of each vector, if those were whole frames."""
    longest_run: int | None = None
    """In samples since a reset."""
    longest_stall: int | None = None
    """In cycles."""
    edges: tuple[int, int] | None = None
    """Of the ties, saturation edges and thresholds, with their neighbours: those met, and those aimed at."""
    caveats: tuple[str, ...] = ()
    coverage: Coverage | None = None
    largest: LargestError | None = None
    """Of a check against a float model."""

    def _claim(self) -> str:
        if self.largest is None:
            return "the Verilog equals the integer netlist"
        error = self.largest.error
        allowed = self.largest.allowed
        if not self.largest.by_class:
            return f"the Verilog is within {error:.4g} of the model, where {allowed:.4g} is allowed,"
        claim = "the Verilog gives the model's class"
        if error > 0:
            claim += f", but for near ties of up to {error:.4g} in score, where {allowed:.4g} is allowed,"
        return claim

    def _scope(self) -> str:
        samples = self.samples or self.vectors
        from_data = f", {self.data_rows:,} of them from the data" if self.data_rows else ""
        if self.frame:
            frames = f"{self.vectors:,} whole {'frame' if self.vectors == 1 else 'frames'}"
            return f"{frames} of {self.frame[0]:,} by {self.frame[1]:,}{from_data}, with stalls and extreme borders"
        if not self.exhaustive:
            return f"{self.vectors:,} vectors{from_data}"
        if self.clocked or self.latency:
            return f"each of the {samples:,} samples, though not in every order"
        return f"each of the {samples:,} samples" if self.caveats else f"all {samples:,} inputs"

    def _details(self) -> list[str]:
        lines = []
        if self.largest and self.largest.error > 0:
            shown = " ".join(f"{value:.6g}" for value in self.largest.input[:_INPUTS_SHOWN])
            more = " ..." if len(self.largest.input) > _INPUTS_SHOWN else ""
            lines.append(f"the largest error is at the input {shown}{more}")
        if self.edges:
            met, sought = self.edges
            rest = "; no input was found for the rest" if met < sought else ""
            lines.append(f"met {met:,} of {sought:,} ties, saturation edges and thresholds{rest}")
        if self.longest_run:
            stall = f", and the longest stall {self.longest_stall:,} cycles" if self.longest_stall else ""
            lines.append(f"the longest sequence had {self.longest_run:,} samples{stall}")
        return [*lines, *self.caveats, *(self.coverage.lines(_HOLES_SHOWN) if self.coverage else ())]

    def __str__(self) -> str:
        return "\n  ".join([f"{self._claim()} on {self._scope()} ({self.simulator} simulator)", *self._details()])
