"""Scalar loops and branches, for routines that must take their elements in a certain order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...ir.core import Values
from ...ir.dialects import scf
from ...ir.dialects.loops import Loop
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, product
from ..schedule.nest import Nest
from .access import Array
from .kernel import Kernel
from .scalars import Scalar

# A scalar step of a routine, in the units of `Nest.work`.
STEP_WORK = 16


def output_arrays(kernel: Kernel, outputs: Values, results: Values) -> list[Array]:
    pairs = zip(outputs, results, strict=True)
    return [Array.of(kernel.build, buffer, result.element) for buffer, result in pairs]


def store_all(
    kernel: Kernel, scalars: Sequence[Scalar], arrays: Sequence[Array], at: Sizes
) -> None:
    for scalar, array in zip(scalars, arrays, strict=True):
        kernel.store(scalar, array, at)


def in_order(shape: Sizes, steps: Size = 0) -> Nest:
    """Scalar loops over a shape in row-major order, with `steps` scalar steps for each index."""
    loops = tuple(Loop((axis,)) for axis, extent in enumerate(shape) if extent != 1)
    return Nest(shape, loops, product(shape) * steps * STEP_WORK)


def when(condition: Number, body: Callable[[], object]) -> None:
    """Run the body only if a scalar condition holds. `Kernel.element` hoists out of it."""

    def taken() -> Values:
        body()
        return ()

    build = condition.build
    build.emit(scf.If(condition.value, (build.region((), taken), build.region((), tuple)), ()))
