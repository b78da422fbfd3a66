"""Subclasses of ndarray that only add methods and attributes."""

import numpy as np
import pytest
from support import strict
from support.compounds import agree, agree_somehow, function_of, uses

import stridewise as sw
from stridewise.tracer.compounds.subclasses import KEEPING, PLAIN


class Grid(np.ndarray):
    halo = 1

    def inner(self, shift=0):
        return self[self.halo + shift : len(self) - self.halo + shift]

    @property
    def mass(self):
        return float(self.sum())

    @mass.setter
    def mass(self, value):
        self *= value / self.mass


class Signal(Grid):
    def __new__(cls, samples, rate=1.0):
        made = np.asarray(samples).view(cls)
        made.rate = rate
        return made

    def __array_finalize__(self, obj):
        if obj is None:
            return
        self.rate = getattr(obj, "rate", None)


class Doubling(Grid):
    def __getitem__(self, key):
        return 2 * np.asarray(self)[key]


class Counting(Grid):
    def __array_finalize__(self, obj):
        self.depth = getattr(obj, "depth", 0) + 1


def arguments():
    x = Signal(np.arange(16.0).reshape(4, 4), 8000.0)
    x.note = "not copied"
    return [x, Signal(np.ones(4), 2.0), np.arange(4.0)]


USES = """x, x[1], x[1, 2], x[x > 3], x.T, x.inner(1), x.mass, x.rate, x.note, x[1:].rate, x.real
x + y, y * x, p - x, -x, abs(x), x @ p, p @ y, x > 2, np.sqrt(x), np.add(p, y), np.add.reduce(x)
np.add(p, 1, out=y), np.add(y, 1, out=p), p[y > 0], x.dot(y), y.dot(y), x.argmax(0)
np.dot(np.eye(4), y), np.dot(x, p), x.argmax(), np.concatenate([y, y]), x.clip(1, 2), x.std(0)
np.asarray(x), np.asanyarray(x), np.copy(x), copy.copy(x), x.view(np.ndarray), p.view(Grid) + 1
Signal(p, 3.0)[1:], x.view(Grid), type(x), isinstance(x, Grid), hasattr(x[0], 'note'), len(x)
math.sqrt(y.sum()), np.linalg.norm(y), max(y), [row.rate for row in x], x.sort(), 1.0 in y"""


@pytest.mark.parametrize("use", uses(USES))
def test_types_and_attributes_are_numpys(use):
    function = function_of("x, y, p", use, Grid=Grid, Signal=Signal)
    agree(function, arguments, backend="reference")


MORE_ARGUMENTS = {
    **dict.fromkeys(["expand_dims", "full_like", "repeat", "roll", "tile", "fill"], (1,)),
    **dict.fromkeys(["clip", "moveaxis", "swapaxes"], (0, 1)),
    **dict.fromkeys(["allclose", "array_equal", "outer", "convolve"], (np.ones(1),)),
    **{"astype": (int,), "reshape": (-1,), "item": (0,), "where": (1, 2)},
    "interp": ([0, 1], [0, 1]),
}


@pytest.mark.parametrize("names", [KEEPING, PLAIN], ids=["keeping", "plain"])
def test_numpy_gives_what_the_lists_say(names):
    for name in names.split():
        for home in (each for each in (np, np.ndarray) if callable(getattr(each, name, None))):
            is_flat = name in ("bincount", "convolve")
            x = Signal(np.arange(1, 5).reshape(-1 if is_flat else (2, 2)), 5.0)
            given = [x, x] if name.endswith(("stack", "concatenate")) else x
            result = getattr(home, name)(given, *MORE_ARGUMENTS.get(name, ()))
            if (home, name) not in ((np, "copy"), (np.ndarray, "sort")):
                results = result if type(result) is tuple else [result]
                rates = {getattr(each, "rate", "plain") for each in results}
                assert rates == {5.0 if names is KEEPING else "plain"}, name


def test_loops_write_to_the_array_and_its_attributes():
    def relax(u, steps):
        u.mass = 4.0
        v, total = u, 0.0
        for _ in range(steps):
            u.inner()[...] = 0.5 * (u.inner(-1) + u.inner(1))
            v = v * 0.5
            u.rate += 1.0
            total += v.max()
        return v, total

    compiled = agree(relax, lambda: [Signal([1.0, 1.0, 4.0, 2.0, 0.0], 3.0), 6])
    compiled(Signal([1.0, 1.0, 4.0, 2.0, 0.0], 3.0), 7)
    assert compiled.cache_info().compiles == 1


@pytest.mark.parametrize("cls", [Doubling, Counting])
def test_overrides_are_breaks(cls):
    function = function_of("x", "x[1:] + 1")
    agree_somehow(function, lambda: [np.arange(3.0).view(cls)])
    with pytest.raises(sw.TraceError, match="subclass of ndarray"):
        strict.jit(function)(np.arange(3.0).view(cls))


def test_an_override_that_is_added_later_is_seen():
    class Later(np.ndarray):
        pass

    compiled, x = sw.jit(lambda x: x.sum()), np.ones(5000).view(Later)
    assert compiled(x) == 5000
    Later.sum = lambda self: -1
    assert compiled(x) == -1
