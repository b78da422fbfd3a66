"""`check_grads`: derivatives against central differences."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._derived import Derived
from ..ir.types import Array
from ..tracer.transforms import Transform
from ..tracer.transforms.batching import map_leaves
from ..tracer.transforms.derivatives import cotangents_for, tangent_along

Function = Callable[..., object]
_MODES = ("fwd", "rev")
# How many roundings of the function's value a difference may be off by.
_ROUNDINGS = 100


def check_grads(
    f: Function,
    args: Sequence[object],
    order: int = 1,
    modes: Collection[str] = _MODES,
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
    seed: int = 0,
) -> None:
    """Raise AssertionError unless a function's derivatives agree with central differences.

    They are compared along a random direction, in all the arguments that hold only floats or
    complex numbers. Each call gets copies of the arguments, and must give the same result for them.

    Args:
        order: The highest order to check. Each mode is applied to each mode of the order below.
        modes: "fwd" checks forward mode, as in `jvp`, and "rev" reverse mode, as in `grad`.
        atol: The absolute tolerance, by default what rounding does to a difference.
        rtol: The tolerance relative to the largest entry, by default from the arguments' precision.
        eps: The step, relative to the largest entry of each array.
    """
    if isinstance(modes, str) or not modes or not set(modes) <= set(_MODES):
        raise ValueError(f"modes must hold one or both of {_MODES}, got {modes!r}")
    if order < 1:
        raise ValueError(f"order must be at least 1, got {order}")
    moving = tuple(k for k, each in enumerate(args) if _is_inexact(each))
    if not moving:
        raise TypeError("check_grads needs an argument that holds only floats or complex numbers")
    precision = max(float(np.finfo(x.dtype).eps) for k in moving for x in _leaves(args[k]))
    step = precision ** (1 / 3) if eps is None else eps
    relative = max(precision**0.4 * 10, 100 * step**2) if rtol is None else rtol
    check = _Check(
        np.random.default_rng(seed),
        modes,
        precision,
        step,
        atol,
        min(relative, 0.05) if rtol is None else rtol,
    )
    check.run(f, tuple(args), moving, order, "")


def _leaves(tree: object) -> list[Array]:
    found: list[Array] = []
    map_leaves(lambda leaf: found.append(np.asarray(leaf)), tree)
    return found


def _is_inexact(tree: object) -> bool:
    leaves = _leaves(tree)
    return bool(leaves) and all(each.dtype.kind in "fc" for each in leaves)


def _flat(tree: object) -> Array:
    return np.concatenate([np.zeros(0), *(each.ravel() for each in _leaves(tree))])


def _like(leaf: object, array: Array) -> object:
    if isinstance(leaf, np.ndarray):
        return np.asarray(array, leaf.dtype)
    return (
        np.asarray(array).item()
        if type(leaf) in (float, complex)
        else np.asarray(array, np.asarray(leaf).dtype)[()]
    )


class _Check(NamedTuple):
    random: np.random.Generator
    modes: Collection[str]
    precision: float
    step: float
    atol: float | None
    rtol: float

    def _direction(self, leaf: object, is_scaled: bool) -> object:
        array = np.asarray(leaf)
        drawn = self.random.uniform(0.5, 1, array.shape) * self.random.choice([-1, 1], array.shape)
        if array.dtype.kind == "c":
            drawn = drawn * np.exp(1j * self.random.uniform(0, np.pi, array.shape))
        scale = (np.abs(array).max(initial=0) if is_scaled else 0) or 1
        return _like(leaf, drawn * scale) if array.dtype.kind in "fc" else np.zeros(array.shape)

    def run(
        self, f: Function, args: tuple[object, ...], moving: tuple[int, ...], order: int, of: str
    ) -> None:
        tangents = tuple(map_leaves(lambda x: self._direction(x, True), args[k]) for k in moving)

        def moved(distance: float) -> object:
            given = list(copy.deepcopy(args))
            for k, tangent in zip(moving, tangents, strict=True):
                steps: Iterator[Array] = iter(_leaves(tangent))
                given[k] = map_leaves(lambda x: _like(x, x + distance * next(steps)), given[k])  # noqa: B023
            return f(*given)

        after, before = moved(self.step), moved(-self.step)
        is_inexact = _flat([np.full(x.shape, x.dtype.kind in "fc") for x in _leaves(after)])
        expected = (_flat(after) - _flat(before)) / (2 * self.step) * is_inexact
        noise = _ROUNDINGS * self.precision / self.step * np.abs(_flat(after)).max(initial=0)
        allowed = (noise if self.atol is None else self.atol) + self.rtol * np.abs(expected).max(
            initial=0
        )
        for mode in self.modes:
            if mode == "fwd":
                seeds: object = tangents
                derived = Derived(Transform("jvp", tangent_along, moving, leading=1), f)
                errors = _flat(derived(seeds, *copy.deepcopy(args))) - expected
                error, limit = np.abs(errors).max(initial=0), allowed
            else:
                seeds = map_leaves(lambda x: self._direction(x, False), after)
                derived = Derived(Transform("vjp", cotangents_for, moving, leading=1), f)
                found = _flat(derived(seeds, *copy.deepcopy(args))) @ _flat(tangents)
                error = abs((found - _flat(seeds) @ expected).real)
                limit = allowed * np.sqrt(expected.size)
            name = f"{'forward' if mode == 'fwd' else 'reverse'} mode{of}"
            if not error <= limit:
                raise AssertionError(
                    f"{name} is off from central differences by {error:.3g}, where {limit:.3g} is"
                    f" allowed, and their largest entry is {np.abs(expected).max(initial=0):.3g}"
                )
            if order > 1:
                shifted = tuple(k + 1 for k in moving)
                self.run(derived, (seeds, *args), shifted, order - 1, f" over {name}")
