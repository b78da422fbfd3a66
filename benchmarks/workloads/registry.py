import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

WORKLOADS = {}


@dataclass(frozen=True)
class Workload:
    """A function that returns all that it computes, and a way to make its arguments."""

    function: Callable
    make_arrays: Callable
    size: int
    # From the arrays to the arguments. JAX has no strides, so it takes these views in its program.
    views: Callable
    # Whether this is a second size, at which the data is far beyond the last cache.
    is_large: bool = False

    @property
    def name(self):
        return self.function.__name__

    @property
    def label(self):
        return self.name + "_large" * self.is_large

    @property
    def family(self):
        return self.function.__module__.rpartition(".")[2]

    @property
    def is_scalar_loop(self):
        return self.family == "scalar_loops"

    @property
    def has_loop(self):
        tree = ast.parse(inspect.getsource(self.function))
        return any(isinstance(node, ast.For | ast.While) for node in ast.walk(tree))

    def arrays(self, size=None):
        return self.make_arrays(np.random.default_rng(0), size or self.size)

    def arguments(self, size=None):
        return self.views(*self.arrays(size))


def workload(make_arrays, size, views=lambda *arrays: arrays, large=None):
    def register(function):
        WORKLOADS[function.__name__] = Workload(function, make_arrays, size, views)
        if large:
            second = Workload(function, make_arrays, large, views, is_large=True)
            WORKLOADS[second.label] = second
        return function

    return register


def single(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)
