"""What a compiled call does, counted from its IR, so that tests can guard speed without a clock."""

import math
import tracemalloc
from collections import Counter
from dataclasses import dataclass

from stridewise.ir.dialects import lmhlo, memref, scf
from stridewise.ir.sizes import estimate
from stridewise.lowering.analysis.buffers import buffer_under

from . import strict
from .compare import check, clone


@dataclass
class Counts:
    """Totals for one call. A `while` counts as one iteration, and every branch as taken.

    `kernels` and `allocations` count what is in the code, and `launches` and `allocations_run`
    count each as often as the loops around it run. Allocations are those on the heap, outside
    kernels. A kernel moves each byte that it reads once, and each that it writes once.
    `peak_bytes` is the most that the heap holds at once, with the results and kernels' scratch.
    """

    kernels: int = 0
    allocations: int = 0
    launches: int = 0
    allocations_run: int = 0
    bytes_moved: int = 0
    peak_bytes: int = 0


def lowered(function, *arguments, ulps=0, scale=0.0, **options):
    """The stages of a function, once its results have been checked against NumPy's."""
    compiled = strict.jit(function, **options)
    check(function, *arguments, compiled=compiled, ulps=ulps, scale=scale)
    return compiled.lower(*arguments)


def count(function, *arguments, **options):
    """Check a function against NumPy, as `lowered` does, and count what the call does."""
    return count_stages(lowered(function, *arguments, **options))


def count_stages(stages):
    counts = Counts(peak_bytes=held_bytes(stages._at("loops").body)[1])
    for op, repeats in ops_run(stages._at("lhlo").body):
        if type(op) is memref.Alloc:
            counts.allocations += 1
            counts.allocations_run += repeats
        elif isinstance(op, lmhlo.Fusion):
            counts.kernels += 1
            counts.launches += repeats
            counts.bytes_moved += repeats * (_bytes_in(op.inputs) + _bytes_in(op.outputs))
    return counts


def ops_run(block, repeats=1):
    """Each op of a stage, with how often it runs. Sizes that are symbols count as their hints."""
    for op in block.ops:
        yield op, repeats
        trips = 1
        if isinstance(op, scf.For):
            trips = len(range(*map(estimate, (op.lower, op.upper, op.step))))
        elif isinstance(op, scf.Parallel):
            trips = estimate(op.count)
        for region in op.regions:
            yield from ops_run(region, repeats * trips)


def numpy_peak_bytes(function, *arguments):
    """The most memory that a plain function holds at once."""
    copies = [clone(argument) for argument in arguments]
    tracemalloc.start()
    try:
        function(*copies)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def held_bytes(block, held=0):
    """The bytes on the heap at the end of a block, and the most during it."""
    peak = held
    for op in block.ops:
        if type(op) is memref.Alloc:
            held += _bytes_of(op.result)
        elif isinstance(op, memref.Dealloc):
            held -= _bytes_of(buffer_under(op.memref))
        elif op.regions:
            ends, peaks = zip(*(held_bytes(region, held) for region in op.regions), strict=True)
            held, peak = max(ends), max(peak, *peaks)
        peak = max(peak, held)
    return held, peak


def _bytes_in(views):
    """Views of one buffer may overlap, so together they count for at most all of it."""
    shown = Counter()
    for view in {view for view in views if view.shape}:
        shown[buffer_under(view)] += _bytes_of(view)
    return sum(min(size, _bytes_of(buffer)) for buffer, size in shown.items())


def _bytes_of(view):
    axes = zip(view.shape, view.memref.strides, strict=True)
    elements = math.prod(estimate(size) for size, stride in axes if stride != 0)
    return elements * view.element.dtype.itemsize
