"""Ops that give their whole result at once."""

from collections.abc import Sequence

from ...ir.core import Op, Value, Values
from ...ir.dialects import calls, lmhlo, memref, mhlo
from ...ir.layouts import permute, reshaped_strides
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, ceildiv, estimate, maximum, minimum, mod, product
from ...ir.support.dispatch import Dispatched
from ...ir.types import BOOL
from ..analysis.work import is_small_factorization, routine_work
from ..schedule.nest import Nest
from ..schedule.tasks import MOST_TASKS, TASK_WORK, chunk
from .access import Array, to_stored
from .kernel import Kernel, compute
from .nests import fill, run_loops
from .scalars import Scalar, real_number

# Points of transforms, or values of a special function, that repay waking a thread.
TASK_POINTS = 4096
TASK_ROWS, VECTOR_ROWS = 16, 4
# With smaller matrices, threads would mostly wait for the lock on OpenBLAS's buffers.
LEAST_SHARED_ORDER = 6


@Dispatched
def run_routine(op: Op, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    """Fill the buffers of the op's array results, and give its rank-0 results.

    The output for a destination operand already holds that operand.
    """
    raise NotImplementedError(f"{op.name} has no lowering to loops")


run_routine.has_more_in(__package__, "traversals", "products", "scatters", "accumulations")
run_routine.has_more_in(__package__, "windows", "searches", "sorting", "orderings", "solvers")
compute.has_more_in(__package__, "searches")
run_routine.has_more_in(__package__, "compaction")


@run_routine.register
def _(op: mhlo.Ufunc, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    build = kernel.build
    if op.overwrites_input:
        (source,), operands = op.inputs, outputs[::-1]
        fill(kernel, [(Array.of(build, outputs[-1], source.element), source)], source.shape)
    else:
        operands = (*(kernel.buffers[each] for each in op.inputs), *outputs)
    buffers = tuple(
        build(lmhlo.memref_cast(x, permute(x.shape, order), permute(x.memref.strides, order)))
        for x, order in zip(operands, op.axis_orders(), strict=True)
    )
    batch, core = op.batch_and_core_sizes()
    if op.has_one_scale:
        scale = build(lmhlo.memref_cast(buffers[1], batch, (0,) * len(batch)))
        buffers = buffers[0], scale, *buffers[2:]
    is_shared = is_small_factorization(op) and estimate(core[0]) >= LEAST_SHARED_ORDER
    if is_shared and not kernel.around.is_in_task:
        buffers, batch = _merge_batch_axes(kernel, buffers, batch)
        if len(batch) == 1 and estimate(routine_work(op)) >= 2 * TASK_WORK:
            return _factorize_in_tasks(op, kernel, buffers)
    if op.reports_invalid:
        build(calls.TakeInvalidFlag())
    call_ufunc(kernel, op.ufunc, buffers, batch, core)
    return [Number(build, build(calls.TakeInvalidFlag()))] if op.reports_invalid else ()


def _factorize_in_tasks(op: mhlo.Ufunc, kernel: Kernel, buffers: Values) -> Sequence[Scalar]:
    """Each thread has a flag of its own for a singular matrix, so each task keeps what it finds."""
    build, count, core = kernel.build, buffers[0].shape[0], op.batch_and_core_sizes()[1]
    wanted = kernel.named(minimum(ceildiv(routine_work(op), TASK_WORK), MOST_TASKS), 0)
    length = kernel.named(maximum(ceildiv(count, maximum(wanted, 1)), 1), 1)
    tasks = kernel.named(ceildiv(count, length), 0)
    flags = build(memref.Alloca((MOST_TASKS,), BOOL.stored))

    def task(number: Size) -> None:
        start, stop = chunk(number * length, length, count, count)
        build(calls.TakeInvalidFlag())
        views = tuple(_batch_part(kernel, buffer, (), start, stop) for buffer in buffers)
        build.emit(calls.UfuncTask(views, op.ufunc, core))
        flag = to_stored(Number(build, build(calls.TakeInvalidFlag())))
        build.emit(memref.Store(flag.value, flags, (number,)))

    def either(number: Size, found: list[Scalar]) -> list[Scalar]:
        flag = Number(build, build(memref.Load(flags, (number,))))
        return [real_number(found[0]) | flag.ne(0)]

    kernel.parallel(tasks, task)
    none: list[Scalar] = [Number.constant(build, False, BOOL)]
    return kernel.loop(0, tasks, none, either) if op.reports_invalid else ()


def _batch_part(kernel: Kernel, buffer: Value, outer: Sizes, start: Size, stop: Size) -> Value:
    """A stretch of the last batch axis, at an index of the others."""
    skipped, rest = len(outer), buffer.shape[len(outer) + 1 :]
    offsets: tuple[Size, ...] = (*outer, start, *(0 for _ in rest))
    sizes = (*(1,) * skipped, stop - start, *rest)
    box = offsets, sizes, (1,) * len(sizes), tuple(range(skipped))
    return kernel.build(memref.Subview(buffer, *box))


def _merge_batch_axes(kernel: Kernel, buffers: Values, batch: Sizes) -> tuple[Values, Sizes]:
    """Make the last batch axis as long as the strides allow, since each call has its set-up."""
    for kept in range(len(batch) - 1):
        merged = (*batch[:kept], product(batch[kept:]))
        shapes = [merged + buffer.shape[len(batch) :] for buffer in buffers]
        casts = [
            lmhlo.memref_cast(buffer, shape, strides)
            for buffer, shape in zip(buffers, shapes, strict=True)
            if (strides := reshaped_strides(buffer.shape, buffer.memref.strides, shape))
        ]
        if len(casts) == len(buffers):
            return tuple(map(kernel.build, casts)), merged
    return buffers, batch


def call_ufunc(kernel: Kernel, ufunc: str, buffers: Values, batch: Sizes, core: Sizes) -> None:
    """Run a generalized ufunc's inner loop, which takes one batch axis, over any number."""
    buffers, batch = _merge_batch_axes(kernel, buffers, batch)

    count = batch[-1] if batch else 1

    def with_one_batch_axis(buffer: Value, outer: Sizes, start: Size, stop: Size) -> Value:
        if batch:
            return _batch_part(kernel, buffer, outer, start, stop)
        type = buffer.memref
        return kernel.build(lmhlo.memref_cast(buffer, (1, *type.shape), (0, *type.strides)))

    def run(kind: type[lmhlo.UfuncLoop], outer: Sizes, start: Size, stop: Size) -> None:
        views = tuple(with_one_batch_axis(buffer, outer, start, stop) for buffer in buffers)
        kernel.build.emit(kind(views, ufunc, core))

    def body(outer: Sizes, _: list[Scalar]) -> list[Scalar]:
        if (length := _task_length(kernel, ufunc, count, core)) is None:
            run(calls.UfuncTask if kernel.around.is_in_task else lmhlo.UfuncLoop, outer, 0, count)
            return []
        kernel.parallel(
            ceildiv(count, length),
            lambda task: run(calls.UfuncTask, outer, *chunk(task * length, length, count, count)),
        )
        return []

    run_loops(kernel, Nest.over(batch[:-1]), [], body)


def _task_length(kernel: Kernel, ufunc: str, count: Size, core: Sizes) -> Size | None:
    """How much of a batch each task takes. BLAS and LAPACK have threads of their own."""
    if kernel.around.is_in_task or not ufunc.startswith(("fft.", "special.")):
        return None
    points = maximum(core[-1], 1) if core else 1
    if estimate(count * points) < 2 * TASK_POINTS or estimate(count) < 2:
        return None
    least = maximum(ceildiv(TASK_POINTS, points), ceildiv(count, MOST_TASKS))
    # pocketfft plans once for each call, and transforms a vector's worth of rows at a time.
    rows = minimum(TASK_ROWS, maximum(ceildiv(count, 2), 1))
    length = kernel.named(maximum(least, rows), 1)
    if not core:
        return length
    return kernel.named(maximum(length - mod(length, VECTOR_ROWS), minimum(length, 2)), 1)
