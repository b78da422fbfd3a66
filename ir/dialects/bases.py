"""The families of tensor ops that passes treat alike, whatever their dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ..core import Op, Value, Values, op, require
from ..sizes import Size, Sizes
from ..types import Tensor


class Pointwise(Op):
    """Each element of the result depends on the same element of each operand.

    A rank-0 operand, where an op allows one, is the same for every element.
    """


class Routine(Op):
    """Gives its whole result at once, from operands that are in memory, as a sort does."""

    @property
    def streamed(self) -> Values:
        """The operands that need no memory, since each element is read once and may be computed."""
        return ()


@op()
class View(Op):
    """The result rearranges the elements of `operand`, and needs no memory of its own."""

    operand: Value
    # Whether the result shows each of the operand's elements exactly once.
    keeps_every_element: ClassVar[bool] = False

    def infer(self) -> Tensor:
        raise NotImplementedError(self.name)

    def source_index(self, index: Sizes) -> Sizes | None:
        """Where in the operand the result's element at `index` is; None if that is not linear."""
        raise NotImplementedError(self.name)


def same_type(*values: Value) -> Tensor:
    first = values[0].tensor
    for value in values[1:]:
        if value.type != first:
            require(
                False,
                f"operands must have one type, got {describe(first)} and {describe(value.tensor)}",
            )
    return first


def describe(type: Tensor) -> str:
    """The type, with the sizes that its `?` hide."""
    is_static = all(isinstance(size, int) for size in type.shape)
    return str(type) if is_static else f"{type} of shape {list(type.shape)}"


def check_axes(axes: Sequence[int], rank: int, what: str) -> None:
    require(len(set(axes)) == len(axes), f"{what} {list(axes)} must not repeat an axis")
    require(all(0 <= axis < rank for axis in axes), f"{what} {list(axes)} must be in [0, {rank})")


def check_shape(shape: Sizes) -> None:
    require(not any(map(is_negative, shape)), f"sizes {list(shape)} must not be negative")


def is_negative(size: Size) -> bool:
    """Whether a size is statically below zero. Symbolic ones are for run-time checks to judge."""
    return isinstance(size, int) and size < 0


def differ(left: Size, right: Size) -> bool:
    """Whether two sizes are statically unequal."""
    return is_negative(left - right) or is_negative(right - left)


def other_axes(rank: int, axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(axis for axis in range(rank) if axis not in axes)
