"""Random numbers. The ciphers work on anything that has NumPy's integer operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import Effect, Op, Value, op, require
from ...sizes import Size, Sizes, all_static, mod, product, static
from ...types import U64, Array, Element, Tensor, Types
from ..bases import check_shape, same_type

# Gives its second argument if the first is positive, and otherwise its third.
Choose = Callable[[Size, Sizes, Sizes], Sizes]


@op("mhlo.rng")
class Rng(Effect):
    """UNIFORM in [a, b), or NORMAL with mean a and deviation b. Each run draws new numbers."""

    a: Value
    b: Value
    shape: Sizes
    rng_distribution: str

    def infer(self) -> Tensor:
        type, name = same_type(self.a, self.b), self.rng_distribution
        kinds = {"UNIFORM": "biuf", "NORMAL": "f"}
        require(name in kinds, f"{name} is not a distribution")
        require(type.element.kind in kinds[name], f"{name} is not defined on {type.element}")
        require(type.rank == 0, "the parameters must have rank 0")
        check_shape(self.shape)
        return type.with_shape(self.shape)

    def evaluate(self, *operands: Array) -> Array:
        (a, b), shape, generator = operands, all_static(self.shape), np.random.default_rng()
        if self.rng_distribution == "NORMAL":
            return np.asarray(float(a) + float(b) * generator.standard_normal(shape))
        if self.a.element.kind != "f":
            return np.asarray(generator.integers(a, max(int(b), int(a) + 1), shape, a.dtype))
        drawn = np.asarray(float(a) + (float(b) - float(a)) * generator.random(shape), a.dtype)
        return np.where(drawn < b, drawn, a)


def _halves(word: Any) -> list[Any]:
    return [word.astype(np.uint32), (word >> 32).astype(np.uint32)]


def _joined(low: Any, high: Any) -> Any:
    return low.astype(np.uint64) | (high.astype(np.uint64) << 32)


def three_fry(key: Any, counter: Any) -> Any:
    """Threefry-2x32 with 20 rounds (Salmon et al., SC 2011), from and to 64-bit words."""
    keys = _halves(key)
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    x, y = (half + keys[k] for k, half in enumerate(_halves(counter)))
    for step in range(1, 6):
        for distance in (13, 15, 26, 6) if step % 2 else (17, 29, 16, 24):
            x = x + y
            y = ((y << distance) | (y >> (32 - distance))) ^ x
        x, y = x + keys[step % 3], y + (keys[(step + 1) % 3] + step)
    return _joined(x, y)


def philox(key: Any, low: Any, high: Any) -> list[Any]:
    """Philox-4x32 with 10 rounds, from the same paper."""
    keys, (a, b), (c, d) = _halves(key), _halves(low), _halves(high)
    for _ in range(10):
        first = _halves(a.astype(np.uint64) * 0xD2511F53)
        second = _halves(c.astype(np.uint64) * 0xCD9E8D57)
        a, b, c, d = second[1] ^ b ^ keys[0], second[0], first[1] ^ d ^ keys[1], first[0]
        keys = [keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85]
    return [_joined(a, b), _joined(c, d)]


@op("mhlo.rng_bit_generator")
class RngBitGenerator(Op):
    """Gives the next state, and XLA's bits. The state is a key and then a counter."""

    initial_state: Value
    rng_algorithm: str
    shape: Sizes
    element: Element

    def infer(self) -> Types:
        state, name = self.initial_state.tensor, self.rng_algorithm
        lengths = {"THREE_FRY": (2,), "PHILOX": (2, 3), "DEFAULT": (2, 3)}
        require(name in lengths, f"{name} is not an algorithm")
        require(
            state in [Tensor((length,), U64) for length in lengths[name]],
            f"the state of {name} must be {' or '.join(map(str, lengths[name]))} ui64s",
        )
        require(self.element.kind in "iuf", f"cannot give {self.element}")
        check_shape(self.shape)
        return state, Tensor(self.shape, self.element)

    def arrangement(self, choose: Choose) -> tuple[Size, Size, int, Size]:
        """Gives `(outer, length, width, inner)`.

        The result, seen as `[outer, length, inner]`, takes `width` neighbours along its middle
        axis from each counter.
        """
        width = 1 if self.element.bits == 64 else 2
        if self.rng_algorithm != "THREE_FRY":
            return 1, product(self.shape), 2 * width, 1
        if width == 1 or len(self.shape) < 2:
            return 1, product(self.shape), width, 1
        outer, length, inner = _paired_axis(self.shape, choose)
        return outer, length, width, inner

    def words(self, state: Sequence[Any], offsets: Any) -> list[Any]:
        """The 64-bit words that the counters at these offsets from the state's give."""
        if self.rng_algorithm == "THREE_FRY":
            return [three_fry(state[0], state[1] + offsets)]
        return philox(state[0], *self._counter(state, offsets))

    def advanced(self, state: Sequence[Any], count: Any) -> list[Any]:
        return [state[0], *self._counter(state, count)][: len(state)]

    @staticmethod
    def _counter(state: Sequence[Any], offset: Any) -> list[Any]:
        """In a state of two words, the key is also the counter's high word."""
        low = state[1] + offset
        return [low, state[2 % len(state)] + (low < offset).astype(np.uint64)]

    def evaluate(self, *operands: Array) -> list[Array]:
        outer, length, width, inner = all_static(
            self.arrangement(lambda test, a, b: a if static(test) > 0 else b)
        )
        counters = (outer, -(-length // width), inner)
        state, offsets = list(operands[0][:, None]), np.arange(np.prod(counters), dtype=np.uint64)
        words = np.stack(self.words(state, offsets), axis=-1)
        pieces = words.view(np.uint64 if self.element.bits == 64 else np.uint32)
        rows = pieces.reshape(*counters, width).swapaxes(2, 3)
        bits = rows.reshape(outer, counters[1] * width, inner)[:, :length]
        following = np.concatenate(self.advanced(state, np.uint64(offsets.size)))
        return [following, bits.astype(f"uint{self.element.bits}").view(self.element.dtype)]


def _paired_axis(shape: Sizes, choose: Choose) -> Sizes:
    """The sizes before, of and after the first even axis, or else the first of the longest."""
    splits = [(product(shape[:k]), size, product(shape[k + 1 :])) for k, size in enumerate(shape)]
    best: Sizes = splits[0]
    for split in splits[1:]:
        best = choose(split[1] - best[1], split, best)
    for split in reversed(splits):
        best = choose(mod(split[1], 2), best, split)
    return best
