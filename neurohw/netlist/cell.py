"""What every kind of cell has in common."""

from collections.abc import Sequence
from math import prod
from typing import Annotated, Any, ClassVar

import numpy as np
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
    def parameters_by_name(self) -> dict[str, Any]:
        """The fields that say what the cell computes: all but its name and its inputs."""
        return {field: getattr(self, field) for field in type(self).model_fields if field not in Cell.model_fields}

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

    @property
    def has_jumps(self) -> bool:
        """Whether the output can leap, so that the least rounding of an input may leave it far off."""
        return False

    @property
    def has_gradient(self) -> bool:
        """Whether training may call `backward`."""
        return False

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        """For each input net, of these `sizes`, the units that the cell's units read: by default, all of them.

        Each array has a row of indices for each of the cell's units, or one row that serves all.
        """
        return [np.arange(size)[None] for size in sizes]

    def reads(self, wanted: Array, sizes: Sequence[int]) -> list[Array]:
        """For each input net, whether each of its units is read by a unit that is `wanted`."""
        masks = []
        for indices, size in zip(self.operands(sizes), sizes, strict=True):
            wanted_rows = wanted if len(indices) == len(wanted) else wanted.any(keepdims=True)
            masks.append(np.bincount(indices[wanted_rows].ravel(), minlength=size) > 0)
        return masks

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        """The slopes at each input net, from those at the output, with no regard to the values.

        That is exact for a linear cell. Any other passes a slope on to the inputs that its output tends to follow,
        and gives zero to the rest. Every array has the shape (sample, unit).
        """
        return [np.zeros((len(slopes), size)) for size in sizes]

    def backward(self, gradient: Array, inputs: Sequence[Array]) -> list[Array]:
        """The gradient at each input net, from that at the output, where the nets have the values in `inputs`."""
        raise self.fault("passes no gradient, so nothing before it can be trained.")

    def expand(self, sizes: Sequence[int]) -> list["Cell"]:
        """Plainer cells that compute the same from input nets of these `sizes`, in order; or else the cell itself.

        The last has the cell's name, and the names of the others begin with it.
        """
        return [self]

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.kind} {self.name!r} {cause}")

    def unknown_to(self, stage: str) -> InputError:
        """What a table of kinds raises for one that it lacks."""
        return self.fault(f"is a kind of cell that {stage} does not know. Quantise the netlist first.")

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


class LinearCell(Cell):
    """A cell whose gradient does not depend on its inputs."""

    @property
    def has_gradient(self) -> bool:
        return True

    def backward(self, gradient: Array, inputs: Sequence[Array]) -> list[Array]:
        return self.linear_backward(gradient, [values.shape[1] for values in inputs])


class ElementwiseCell(Cell):
    """A cell whose units each read the unit of the same index in every input net, or that net's only value."""

    def operands(self, sizes: Sequence[int]) -> list[Array]:
        return [np.arange(size)[:, None] for size in sizes]

    def linear_backward(self, slopes: Array, sizes: Sequence[int]) -> list[Array]:
        return [slopes, *super().linear_backward(slopes, sizes[1:])]


def _to_cell(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    fields = dict(value)
    kind = fields.pop("kind", None)
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"{kind!r} is not a kind of cell. Use one of {', '.join(sorted(KINDS))}.")
    return KINDS[kind](**fields)


AnyCell = Annotated[SerializeAsAny[Cell], BeforeValidator(_to_cell)]
