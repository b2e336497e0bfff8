"""What every kind of cell has in common."""

from math import prod
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, SerializeAsAny, model_serializer

from neurohw.errors import InputError
from neurohw.netlist.values import Array, Shape, Value

KINDS: dict[str, type["Cell"]] = {}


class Cell(Value):
    """A bank of like units. It reads the nets in `inputs` and drives the one net called `name`.

    A subclass that sets `kind` can be saved and loaded under that name.
    """

    kind: ClassVar[str]
    arity: ClassVar[tuple[int, int | None]] = (1, 1)
    """The least and the most input nets."""
    holds_state: ClassVar[bool] = False
    """The output does not follow the inputs at once, so a loop may pass through the cell."""
    reads_analog: ClassVar[bool] = False
    drives_analog: ClassVar[bool] = False

    name: str = Field(min_length=1)
    inputs: tuple[str, ...] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @model_serializer(mode="wrap")
    def _with_kind(self, handler: Any) -> dict[str, Any]:
        return {"kind": self.kind, **handler(self)}

    @property
    def inner_work(self) -> int:
        """The values that the cell is sure to compute besides its own."""
        return 0

    def state_shape(self) -> Shape:
        """The output shape of a cell that holds state, which is needed before its inputs are known."""
        raise NotImplementedError

    def output_shape(self, *shapes: Shape) -> Shape:
        """The shape of the driven net. Raises `InputError` if the input shapes do not fit."""
        return shapes[0]

    def evaluate(self, *values: Array) -> Array:
        """The outputs for a batch. Every value has the shape (sample, unit); integers stay exact."""
        raise NotImplementedError

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.kind} {self.name!r} {cause}")

    def expect_size(self, shape: Shape, size: int, position: int = 0) -> None:
        if prod(shape) != size:
            raise self.fault(
                f"needs {size} values from {self.inputs[position]!r}, which has {prod(shape)}. Make the sizes agree."
            )

    def expect_per_unit(self, size: int, *fields: str, dimensions: int = 1) -> None:
        for field in fields:
            parameter = getattr(self, field)
            if parameter.ndim != dimensions or not parameter.size or size % len(parameter):
                raise self.fault(
                    f"has {size} units, but its {field} has the shape {parameter.shape}. "
                    "Give one entry, one for each channel or one for each unit."
                )


def _to_cell(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    fields = dict(value)
    kind = fields.pop("kind", None)
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"{kind!r} is not a kind of cell. Use one of {', '.join(sorted(KINDS))}.")
    return KINDS[kind](**fields)


AnyCell = Annotated[SerializeAsAny[Cell], BeforeValidator(_to_cell)]
