"""A program with the calls to make of it, and the memory that its arguments lie in."""

import linecache
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# Elements on both sides of the arguments, which are compared too, so that stray writes show.
MARGIN = 16


class Array(NamedTuple):
    """An argument. Those that name the same `memory` overlap."""

    dtype: str
    shape: tuple[int, ...]
    order: tuple[int, ...]  # The axes, from the outermost in memory.
    steps: tuple[int, ...]
    memory: str
    offset: int = 0

    @property
    def spread(self):
        return [self.shape[axis] * max(abs(self.steps[axis]), 1) for axis in self.order]

    @property
    def end(self):
        return MARGIN + self.offset + int(np.prod(self.spread))

    def within(self, memory):
        whole = memory[MARGIN + self.offset : self.end].reshape(self.spread)
        steps = (slice(None, None, step) if step else slice(1) for step in self.steps)
        view = whole.transpose(np.argsort(self.order))[*steps]
        return view if all(self.steps) else np.broadcast_to(view, self.shape)


class Call(NamedTuple):
    arguments: dict[str, Array | int | float]
    seed: int

    def make(self):
        """Fresh arguments, and the memories that hold them."""
        rng, memories = np.random.default_rng(self.seed), {}
        arrays = [each for each in self.arguments.values() if isinstance(each, Array)]
        for array in sorted(arrays, key=lambda array: -array.end):
            if array.memory not in memories:
                memories[array.memory] = _filled(rng, np.dtype(array.dtype), array.end + MARGIN)
        return {
            name: each.within(memories[each.memory]) if isinstance(each, Array) else each
            for name, each in self.arguments.items()
        }, memories


def _filled(rng, dtype, size):
    if dtype.kind == "c":
        return (rng.integers(-4, 8, size) + 1j * rng.integers(-4, 8, size)).astype(dtype)
    low, high = {"b": (0, 2), "u": (0, 12)}.get(dtype.kind, (-4, 8))
    return rng.integers(low, high, size).astype(dtype)


@dataclass(frozen=True)
class Case:
    source: str  # Defines `f`.
    calls: tuple[Call, ...]
    dynamic: bool | None = None
    threads: int = 1
    lowered: tuple[str, ...] = ()  # Thresholds of cost models, so that small arrays pass them.
    is_pure: bool = False  # Whether `jax.numpy` can run it.
    schedule: int | None = None  # The seed of random schedules, in place of the chosen ones.
    order: int = 0  # That of the derivatives to check, in place of the values.

    def function(self, numpy=np):
        name, namespace = f"<program {hash(self.source):x}>", {"np": numpy}
        linecache.cache[name] = (0, None, self.source.splitlines(keepends=True), name)
        exec(compile(self.source, name, "exec"), namespace)
        return namespace["f"]

    def script(self):
        """Python that tries the case again."""
        calls = "".join(
            "    Call({\n"
            + "".join(f"        {name!r}: {each},\n" for name, each in call.arguments.items())
            + f"    }}, {call.seed}),\n"
            for call in self.calls
        )
        options = (f"{k}={v!r}" for k, v in vars(self).items() if k not in ("source", "calls"))
        return (
            "from fuzz.cases import Array, Call, Case\nfrom fuzz.checking import examine\n\n"
            f'source = """\\\n{self.source}"""\ncalls = (\n{calls})\n'
            f"case = Case(source, calls, {', '.join(options)})\nprint(examine(case))\n"
        )
