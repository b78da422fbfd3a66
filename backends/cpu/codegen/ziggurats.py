"""The layers of NumPy's ziggurats. It does not export them, so they are found by trial."""

from __future__ import annotations

import ctypes
import functools
from typing import NamedTuple

import numpy as np

from ....ir.types import Array

LAYERS = 256
# The tables' own bounds were rounded in some way. A draw this close to one is left to NumPy.
_MARGIN = 2**20


class Ziggurat(NamedTuple):
    """Which bits of a random word choose the layer, and which the position within it."""

    layer_shift: int
    position_shift: int
    position_bits: int
    is_signed: bool


ZIGGURATS = {
    "standard_normal": Ziggurat(0, 9, 52, True),
    "standard_exponential": Ziggurat(3, 11, 53, False),
}


def numpy_function(name: str) -> int:
    """The address of one of the distributions that NumPy does export."""
    library = ctypes.CDLL(np.random._generator.__file__)
    return ctypes.cast(library[f"random_{name}"], ctypes.c_void_p).value or 0


def table_address(method: str) -> int:
    return _table(method).ctypes.data


@functools.cache
def _table(method: str) -> Array:
    """Each layer's step, and a position below which NumPy gives that many steps from one word."""
    shape, words, asked = ZIGGURATS[method], list[int](), list[str]()

    def next_word(_: int) -> int:
        asked.append("word")
        return words.pop() if words else 0

    def next_double(_: int) -> float:
        asked.append("double")
        return 0.5

    word = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p)(next_word)
    double = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(next_double)
    functions = (ctypes.cast(each, ctypes.c_void_p) for each in (word, word, double, word))
    bitgen = (ctypes.c_void_p * 5)(None, *functions)
    sample = ctypes.PYFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(numpy_function(method))

    def drawn(layer: int, position: int) -> float:
        words[:], asked[:] = [layer << shape.layer_shift | position << shape.position_shift], []
        return float(sample(bitgen))

    steps = [drawn(layer, 1) for layer in range(LAYERS)]
    table = np.zeros(LAYERS, [("step", float), ("bound", np.int64)])
    for layer, step in enumerate(steps):
        # A point is under the curve if it is also within the next narrower layer.
        share = steps[layer - 1] / step if step > 0 else 0
        bound = int(share * 2**shape.position_bits) - _MARGIN if 0 < share < 1 else 0
        if bound > 0 and drawn(layer, bound) == bound * step and asked == ["word"]:
            table[layer] = step, bound
    return table
