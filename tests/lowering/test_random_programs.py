"""Random MHLO programs of views, writes, loops and branches, compiled and interpreted.

Every tensor is n by n and holds integers, so any value fits anywhere and results are exact.
"""

import random

import numpy as np
import pytest

import stridewise as sw
from stridewise.ir.core import types_of
from stridewise.ir.dialects import mhlo, tensor
from stridewise.ir.sizes import Symbol
from stridewise.ir.types import I64, Tensor
from stridewise.tracer.context import current_trace
from stridewise.tracer.values import new_array

SCALAR = Tensor((), I64)


class Generator:
    def __init__(self, seed, target):
        self.random, self.build = random.Random(seed), current_trace().build
        self.target, self.n = target, target.sizes[0]
        self.indices = [0, 1, self.n - 1]

    def block(self, pool, length, depth):
        pool = list(pool)
        steps = [self.arithmetic, self.view, self.reduce, self.write, self.write, self.touch_target]
        steps += [self.loop, self.branch] if depth else []
        for _ in range(length):
            pool += self.random.choice(steps)(pool, depth)
        return pool

    def pick(self, pool):
        return self.random.choice(pool[-4:] if self.random.random() < 0.7 else pool)

    def constant(self, value):
        return self.build(mhlo.constant(value, I64))

    def box(self, kind):
        n, choose = self.n, self.random.choice
        i, j = choose(self.indices), choose(self.indices)
        if kind == "element":
            return (i, j), (1, 1), (1, 1), (0, 1)
        if kind == "line":
            return choose([((i, 0), (1, n), (1, 1), (0,)), ((0, j), (n, 1), (1, 1), (1,))])
        return (choose([0, 1]), choose([0, 1])), (n - 1, n - 1), (1, 1), ()

    def part(self, pool, kind):
        def read():
            return self.build(tensor.ExtractSlice(self.pick(pool), *self.box(kind)))

        return read() if self.random.random() < 0.4 else self.build(mhlo.ADD(read(), read()))

    def arithmetic(self, pool, depth):
        primitive = self.random.choice([mhlo.ADD, mhlo.SUBTRACT, mhlo.MULTIPLY])
        return [self.build(primitive(self.pick(pool), self.pick(pool)))]

    def view(self, pool, depth):
        build, x, shape = self.build, self.pick(pool), (self.n, self.n)

        def reversed_flat():
            flat = build(mhlo.Reshape(x, (self.n * self.n,)))
            return mhlo.Reshape(build(mhlo.Reverse(flat, (0,))), shape)

        views = [
            lambda: mhlo.Transpose(x, (1, 0)),
            lambda: mhlo.Reverse(x, (self.random.randrange(2),)),
            lambda: mhlo.BroadcastInDim(self.part(pool, "line"), shape, (1,)),
            lambda: mhlo.BroadcastInDim(self.part(pool, "element"), shape, ()),
            lambda: mhlo.Iota(shape, I64, 1),
            reversed_flat,
        ]
        return [build(self.random.choice(views)())]

    def reduce(self, pool, depth):
        build, x = self.build, self.pick(pool)
        axes, kept = self.random.choice([((0,), (1,)), ((1,), (0,)), ((0, 1), ())])
        add = build.region([SCALAR] * 2, lambda a, b: [build(mhlo.ADD(a, b))])
        total = build(mhlo.Reduce((x,), (self.constant(3),), axes, add))
        return [build(mhlo.SUBTRACT(x, build(mhlo.BroadcastInDim(total, x.shape, kept))))]

    def write(self, pool, depth):
        kind = self.random.choice(["element", "line", "block"])
        source = self.part(pool, kind)
        return [self.build(tensor.InsertSlice(source, self.pick(pool), *self.box(kind)))]

    def touch_target(self, pool, depth):
        """Writes to the caller's array, and gives its contents from before."""
        kind, storage = self.random.choice(["element", "line", "block"]), self.target.storage
        before = self.build(mhlo.COPY(storage.value))
        source = self.part([*pool, before], kind)
        storage.value = self.build(tensor.InsertSlice(source, storage.value, *self.box(kind), True))
        return [before]

    def region_results(self, pool, count, depth):
        pool = self.block(pool, self.random.randrange(5), depth - 1)
        return [self.target.storage.value, *(self.pick(pool) for _ in range(count))]

    def loop(self, pool, depth):
        build, storage = self.build, self.target.storage
        carried = [self.pick(pool) for _ in range(self.random.randint(1, 3))]
        inits = (self.constant(0), storage.value, *carried)
        trips, direction = self.random.choice([0, 2, 3]), self.random.choice(["LT", "NE"])

        def cond(i, *_):
            return [build(mhlo.Compare(i, self.constant(trips), direction))]

        def body(i, target, *carries):
            storage.value = target
            self.indices.append(tensor.as_size(build, i, Symbol("i", 0, 2)))
            results = self.region_results([*pool, *carries], len(carries), depth)
            self.indices.pop()
            return [build(mhlo.ADD(i, self.constant(1))), *results]

        regions = [build.region(types_of(inits), each) for each in (cond, body)]
        _, storage.value, *results = build.emit(mhlo.While(inits, *regions))
        return results

    def branch(self, pool, depth):
        build, storage, count = self.build, self.target.storage, self.random.randint(1, 2)
        pred = build(mhlo.Compare(self.part(pool, "element"), self.constant(0), "LT"))
        before = storage.value

        def side():
            storage.value = before
            return self.region_results(pool, count, depth)

        sides = (build.region((), side), build.region((), side))
        storage.value, *results = build.emit(mhlo.If(pred, sides, types_of(sides[0].results)))
        return results


def random_program(seed):
    def program(target, x, y):
        target += x + y + x.T  # Ties the sizes, and makes it a written argument.
        restate, storage = current_trace().reshaped_as, target.storage
        square = (target.sizes[0],) * 2
        storage.value = restate(storage.value, square)
        generator = Generator(seed, target)
        pool = generator.block([restate(each.read(), square) for each in (x, y)], 8, depth=2)
        storage.value = restate(storage.value, target.sizes)
        return tuple(new_array(generator.pick(pool)) for _ in range(2))

    return program


def check(seed):
    n = [4, 19][seed % 2]
    outcomes = []
    for backend in ("reference", "cpu"):
        target, x, y = np.random.default_rng(seed).integers(-9, 9, (3, 2 * n, n))
        arguments = target[:: 1 + seed % 3 // 2][:n], x[:n], y[n:].T
        compiled = sw.jit(random_program(seed), backend=backend, dynamic=seed % 5 == 0)
        outcomes.append([*compiled(*arguments), target, x, y])
    for expected, got in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("seed", range(40))
def test_compiled_program_agrees_with_the_interpreter(seed):
    check(seed)
