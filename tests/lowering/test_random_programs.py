"""Random MHLO programs of views, writes, loops and branches, compiled and interpreted.

Every tensor is n by n and holds integers, so any value fits anywhere and results are exact.
"""

import random

import numpy as np
import pytest

from stridewise._pipeline import Lowered
from stridewise.ir import signature as sig
from stridewise.ir.builder import Builder
from stridewise.ir.core import Block, Function, Returned, Written, types_of
from stridewise.ir.dialects import mhlo, tensor
from stridewise.ir.sizes import Symbol
from stridewise.ir.types import I64, Tensor

SCALAR = Tensor((), I64)


class Generator:
    """`target` is the present value of the argument that is written in place."""

    def __init__(self, seed, build, target):
        self.random, self.build = random.Random(seed), build
        self.target, self.n = target, target.shape[0]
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
        kind = self.random.choice(["element", "line", "block"])
        before = self.build(mhlo.COPY(self.target))
        source = self.part([*pool, before], kind)
        self.target = self.build(tensor.InsertSlice(source, self.target, *self.box(kind), True))
        return [before]

    def region_results(self, pool, count, depth):
        pool = self.block(pool, self.random.randrange(5), depth - 1)
        return [self.target, *(self.pick(pool) for _ in range(count))]

    def loop(self, pool, depth):
        build = self.build
        carried = [self.pick(pool) for _ in range(self.random.randint(1, 3))]
        inits = (self.constant(0), self.target, *carried)
        trips, direction = self.random.choice([0, 2, 3]), self.random.choice(["LT", "NE"])

        def cond(i, *_):
            return [build(mhlo.Compare(i, self.constant(trips), direction))]

        def body(i, target, *carries):
            self.target = target
            self.indices.append(tensor.as_size(build, i, Symbol("i", 0, 2)))
            results = self.region_results([*pool, *carries], len(carries), depth)
            self.indices.pop()
            return [build(mhlo.ADD(i, self.constant(1))), *results]

        regions = [build.region(types_of(inits), each) for each in (cond, body)]
        _, self.target, *results = build.emit(mhlo.While(inits, *regions))
        return results

    def branch(self, pool, depth):
        build, count = self.build, self.random.randint(1, 2)
        pred = build(mhlo.Compare(self.part(pool, "element"), self.constant(0), "LT"))
        before = self.target

        def side():
            self.target = before
            return self.region_results(pool, count, depth)

        sides = (build.region((), side), build.region((), side))
        self.target, *results = build.emit(mhlo.If(pred, sides, types_of(sides[0].results)))
        return results


def random_program(seed, n, target_strides):
    build, shape = Builder(Block()), (n, n)

    def body(target, *inputs):
        generator = Generator(seed, build, target)
        pool = generator.block(inputs, 8, depth=2)
        return generator.pick(pool), generator.pick(pool), generator.target

    layouts = (target_strides, None, (1, n))
    roles = (Returned(), Returned(), Written(0))
    function = Function("main", build.region([Tensor(shape, I64)] * 3, body), layouts, roles)
    inputs = [
        sig.ArrayInput(sig.Argument(k), I64.dtype, shape, strides or (n, 1))
        for k, strides in enumerate(layouts)
    ]
    outputs = [sig.Output(k, np.ndarray, I64.dtype, (0, 1)) for k in range(2)]
    result = sig.Computed(sig.pack, tuple(outputs))
    return Lowered(function, sig.Signature(3, (), inputs, outputs=outputs, result=result))


@pytest.mark.parametrize("seed", range(60))
def test_compiled_program_agrees_with_the_interpreter(seed):
    n, row_step = [4, 19][seed % 2], 2 if seed % 3 == 0 else 1
    size = Symbol("n", 4) if seed % 5 == 0 else n
    program = random_program(seed, size, (2 * size, 1) if row_step == 2 else None)
    outcomes = []
    for backend in ("reference", "cpu"):
        target, x, y = np.random.default_rng(seed).integers(-9, 9, (3, 2 * n, n))
        results = program._compile(backend).entry(target[::row_step][:n], x[:n], y[n:].T)
        outcomes.append([*results, target, x, y])
    for expected, got in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
