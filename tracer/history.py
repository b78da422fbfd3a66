"""What a function's next version keeps static, given the calls that it has been compiled for."""

from __future__ import annotations

from collections.abc import Hashable

from ..ir.core import Location
from ..ir.sizes import TYPICAL_EXTENT
from ..ir.types import Array
from .places import Path, Place

# Sizes up to this, such as 3 coordinates, usually belong to the problem and not to the data.
LARGEST_STRUCTURAL_SIZE = 8
# Even `dynamic=True` keeps such trailing sizes, while they last, in arrays of this many elements.
LEAST_SIZE_WITH_STRUCTURE = 1024
# A trailing axis of such an array that is this short is expected to stay short.
LONGEST_SHORT_AXIS = 32
# So is any axis of a small array, such as a filter, that is passed with one of this many elements.
LEAST_SIZE_BESIDE_PARAMETERS = 2**14
# Loads this few elements apart are quicker when the step is static.
LARGEST_STATIC_STEP = 4


class History:
    """Asking again about the same call gives the same answer, so a trace may be restarted."""

    def __init__(self, dynamic: bool | None) -> None:
        self.dynamic = dynamic
        self._first: dict[Hashable, object] = {}
        self._changed: set[Hashable] = set()
        # The places whose objects are not to be modelled: why, and whether their type is guarded.
        self.opaque: dict[Path, tuple[str, bool]] = {}
        # The lines at which a size is no longer taken as a constant.
        self.unguarded: set[Location | None] = set()

    def copy(self) -> History:
        copy = History(self.dynamic)
        copy._first, copy._changed = dict(self._first), set(self._changed)
        copy.opaque, copy.unguarded = dict(self.opaque), set(self.unguarded)
        return copy

    def has_changed(self, place: Place, aspect: Hashable, value: object) -> bool:
        """Whether some aspect of the objects at a place has ever had two values."""
        key = (place.path, aspect)
        if self._first.setdefault(key, value) != value:
            self._changed.add(key)
        return key in self._changed

    def varying_sizes(self, place: Place, array: Array) -> list[bool]:
        """Once one size of an array has changed, its other large ones are likely to as well."""
        if self.dynamic:
            is_long = array.size >= LEAST_SIZE_WITH_STRUCTURE
            return [
                self.has_changed(place, (array.ndim, axis), size)
                or not (is_long and axis and 1 < size <= LARGEST_STRUCTURAL_SIZE)
                for axis, size in enumerate(array.shape)
            ]
        if self.dynamic is False:
            return [False] * array.ndim
        any_varies = self.has_changed(place, array.ndim, array.shape)
        return [
            self.has_changed(place, (array.ndim, axis), size)
            or (any_varies and size > LARGEST_STRUCTURAL_SIZE)
            for axis, size in enumerate(array.shape)
        ]

    @staticmethod
    def typical_size(array: Array, axis: int, largest: int) -> int:
        """What cost models are to expect, if the call's largest array has so many elements.

        A small first call says little about later ones.
        """
        size, is_large = array.shape[axis], array.size >= LEAST_SIZE_WITH_STRUCTURE
        is_parameter = not is_large and largest >= LEAST_SIZE_BESIDE_PARAMETERS
        is_structure = (is_parameter or (axis and is_large)) and 0 < size <= LONGEST_SHORT_AXIS
        is_long = array.ndim == 1 and size > TYPICAL_EXTENT
        return size if is_structure or is_long else TYPICAL_EXTENT

    def is_varying_int(self, place: Place, value: int) -> bool:
        if place.is_passed or (self.dynamic and place.is_in_argument):
            return True
        return self.has_changed(place, "int", value)

    def is_steady_step(self, place: Place, array: Array, step: int) -> bool:
        """Whether to compile for this very stride, the array's narrowest."""
        if step == -1:
            return True
        if self.dynamic or self.has_changed(place, "step", step):
            return False
        # The step of a column grows with the matrix, so one sighting is not enough.
        seen_before = self.has_changed(place, "shape with a step", array.shape)
        is_trusted = seen_before or not any(self.varying_sizes(place, array))
        return is_trusted and abs(step) <= LARGEST_STATIC_STEP
