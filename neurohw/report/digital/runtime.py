"""How the hardware compares with the model's own runtime: the figures, and their words."""

from typing import Literal

from neurohw.netlist.values import Value
from neurohw.report.text import counted, listed, percent

_MOST_LINES = 6


class OutputFigures(Value):
    """One output of the model's file, or the part of it that one kind of port carries."""

    name: str
    kind: Literal["class", "labels", "values"]
    ports: tuple[int, int]
    """The first of the hardware's outputs that carry it, and the one after the last."""
    error: float
    """In the column that does worst: the share of rows that are decided otherwise, or the RMS error over the range."""
    worst: float = 0.0
    """The largest error of a value, as a share of its range."""
    relative: float | None = None
    """The largest error of a value as a share of its own size, where that was the budget."""

    def describe(self) -> str:
        if self.kind == "values":
            own_size = "" if self.relative is None else f"; {percent(self.relative)} of a value's own size"
            return f"{percent(self.error)} RMS error, and {percent(self.worst)} at worst, of its range{own_size}"
        return f"the same {self.kind} on {percent(1 - self.error)} of the rows"


class RuntimeFigures(Value):
    """The hardware against the user's own file, run on `rows` rows. `outputs` are in the file's order."""

    runtime: str
    rows: int
    data: Literal["rows", "signal", "random rows", "frames", "random frames"]
    outputs: tuple[OutputFigures, ...]
    left_out: tuple[str, ...] = ()
    """The outputs of the file that no port carries: probabilities beside their decision, state and constants."""
    notes: tuple[str, ...] = ()

    @property
    def basis(self) -> str:
        return {
            "rows": f"all {counted(self.rows, 'given row')}",
            "signal": f"the whole signal of {counted(self.rows, 'step')}",
            "random rows": counted(self.rows, "random row"),
            "frames": f"all {counted(self.rows, 'given frame')}, whole",
            "random frames": counted(self.rows, "random frame"),
        }[self.data]

    def facts(self) -> dict[str, str]:
        shown = self.outputs
        if len(shown) > _MOST_LINES:
            worst = sorted(shown, key=lambda output: -output.error)[:_MOST_LINES]
            shown = tuple(output for output in shown if output in worst)
        lines = [f"{output.name!r}: {output.describe()}" for output in shown]
        if len(shown) < len(self.outputs):
            lines.append(f"the other {counted(len(self.outputs) - len(shown), 'output')}: closer")
        lines.append(f"against your file in {self.runtime}, on {self.basis}")
        if self.left_out:
            lines.append(f"not in the core's outputs: {listed([repr(name) for name in self.left_out])}")
        return {"runtime": "\n".join([*lines, *self.notes])}

    def headlines(self) -> dict[str, str]:
        """The worst decision and the worst value, for the top of a page."""
        decisions = [output.error for output in self.outputs if output.kind != "values"]
        values = [output.error for output in self.outputs if output.kind == "values"]
        cards = {}
        if decisions:
            cards["Runtime agreement"] = percent(1 - max(decisions))
        if values:
            cards["Runtime RMS error"] = percent(max(values))
        return cards
