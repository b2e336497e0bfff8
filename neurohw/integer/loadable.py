"""The formats of a reloadable core. Its widths follow from these, and not from any one model's values."""

from pydantic import Field

from neurohw.netlist.number_format import code_range
from neurohw.netlist.values import Value

_MOST_TABLE_BITS = 12
_MOST_PLAIN_BITS = 14


class LoadableFormats(Value):
    """Every weight is a signed word of `weight_bits`, and every value between two layers one of `value_bits`."""

    weight_bits: int = Field(ge=2, le=32)
    value_bits: int = Field(ge=2, le=32)

    @property
    def codes(self) -> tuple[int, int]:
        """The least and the greatest code of a value."""
        return code_range(self.value_bits, signed=True)

    @property
    def table_bits(self) -> int:
        """Those of a value that address an activation's table."""
        return min(self.value_bits, _MOST_TABLE_BITS)

    @property
    def interpolates(self) -> bool:
        """Whether values are so much finer than a table's entries that their lower bits must count too."""
        return self.value_bits > _MOST_PLAIN_BITS

    def sum_limit(self, terms: int) -> int:
        """A sum of so many weighted values stays below this in size, and so must its bias."""
        return terms << self.weight_bits + self.value_bits - 2

    def __str__(self) -> str:
        return f"{self.weight_bits}-bit weights and {self.value_bits}-bit values"
