"""Which sizes a function's next version keeps static, given the arrays that it has had so far."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeAlias

from ..ir.types import Array

# Where in a call's arguments an object is.
Path: TypeAlias = tuple[Hashable, ...]

# Sizes up to this, such as 3 coordinates, usually belong to the problem and not to the data.
LARGEST_STRUCTURAL_SIZE = 8
# Loads this few elements apart are quicker when the step is static.
LARGEST_STATIC_STEP = 4


class SizeHistory:
    def __init__(self, dynamic: bool | None) -> None:
        self.dynamic = dynamic
        self._first_shapes: dict[tuple[Path, int], tuple[int, ...]] = {}
        self._varying: dict[tuple[Path, int], set[int]] = {}
        self._steps: dict[Path, set[int]] = {}

    def varying_sizes(self, path: Path, array: Array) -> list[bool]:
        """Once one size of an array has changed, its other large ones are likely to as well."""
        if self.dynamic is not None:
            return [self.dynamic] * array.ndim
        first = self._first_shapes.setdefault((path, array.ndim), array.shape)
        varying = self._varying.setdefault((path, array.ndim), set())
        if array.shape != first:
            varying.update(
                axis
                for axis, size in enumerate(array.shape)
                if size != first[axis] or size > LARGEST_STRUCTURAL_SIZE
            )
        return [axis in varying for axis in range(array.ndim)]

    def is_steady_step(self, path: Path, step: int) -> bool:
        """Whether to compile for this very stride, the array's narrowest."""
        if step == -1:
            return True
        steps = self._steps.setdefault(path, set())
        steps.add(step)
        return not self.dynamic and len(steps) == 1 and abs(step) <= LARGEST_STATIC_STEP
