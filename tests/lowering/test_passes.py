"""What each optimization saves, as counts, and the cases in which it must leave things alone."""

import numpy as np
import pytest
from support import counting, strict
from support.compare import check

from stridewise.ir.dialects import lmhlo, memref, mhlo, scf
from stridewise.ir.dialects.searches import Compress
from stridewise.ir.sizes import estimate
from stridewise.ir.target import Target
from stridewise.lowering.schedule import blocking, order

RNG = np.random.default_rng(0)
MATRIX, OTHER = RNG.random((2, 300, 400))
VECTOR = RNG.normal(size=50_003)
both_sizes = pytest.mark.parametrize("dynamic", [False, True])


def stages(function, *arguments, **options):
    return counting.lowered(function, *arguments, **{"ulps": 64, "scale": 1.0} | options)


def counts(function, *arguments, **options):
    found = counting.count_stages(stages(function, *arguments, **options))
    return found.kernels, found.allocations


def holds(op, kind):
    return any(isinstance(inner, kind) for region in op.regions for inner in region.walk())


def test_arithmetic_that_one_branch_needs_is_done_there():
    def smooth(x):
        level = 0.0
        for v in x:
            root, half = np.sqrt(abs(v)), 0.5 * v
            if level < v:
                level = root + half
            level -= half
        return level

    (branch,) = stages(smooth, VECTOR, ulps=0)._at("loops").find(scf.If)
    names = [op.name for op in branch.branches[0].walk()]
    assert "math.sqrt" in names
    assert "arith.mulf" not in names


def test_updates_of_one_shape_share_a_loop():
    def step(x, v):
        v -= 0.1 * x
        x += 0.1 * v

    found = counting.count(step, MATRIX, OTHER)
    assert (found.kernels, found.allocations, found.bytes_moved) == (1, 0, 4 * MATRIX.nbytes)


def test_an_update_that_reads_its_neighbours_new_values_is_not_merged():
    def step(x, v):
        v[1:] -= x[1:]
        x[1:] += v[:-1]

    assert counts(step, MATRIX, OTHER) == (2, 0)


@both_sizes
def test_reductions_of_the_same_data_share_a_pass(dynamic):
    found = stages(lambda x: (x.min(), x.max(), (x * x).sum()), MATRIX, dynamic=dynamic)
    assert [len(op.results) for op in found._at("fused").find(mhlo.Reduce)] == [3]


@pytest.mark.parametrize("reduce", [np.sum, np.mean, np.max, np.min, np.std])
def test_a_reduction_under_a_mask_compacts_nothing(reduce):
    assert not stages(lambda x: reduce(x[x > 0.5]), MATRIX)._at("fused").find(Compress)
    warns = reduce in (np.mean, np.std)
    check(lambda x: reduce(x[x > 2]), MATRIX, raises=None, exits=warns)


@both_sizes
@pytest.mark.parametrize("shift", [1, -1, 7, -399])
def test_rolls_fuse_into_what_reads_them(shift, dynamic):
    def periodic(a):
        return np.roll(a, shift, 0) + np.roll(a, shift, 1) - np.roll(a, -shift, 1)[::-1, ::-1]

    assert counts(periodic, MATRIX, dynamic=dynamic) == (1, 1)


@both_sizes
@pytest.mark.parametrize("shape", [(50_003,), (300, 400), (70, 30, 31)])
def test_a_stencil_in_place_needs_no_second_array(shape, dynamic):
    def smooth(u):
        for _ in range(5):
            u[2:-1] += 0.25 * (u[:-3] - u[3:])

    assert counts(smooth, RNG.random(shape), dynamic=dynamic, ulps=0) == (1, 0)


@both_sizes
@pytest.mark.parametrize(
    "shape, dtype",
    [
        ((4100,), float),
        ((5003,), np.float32),
        ((900_001,), float),
        ((19, 300), complex),
        ((2001, 77), np.int16),
        ((701, 403), float),
        ((90, 30, 131), np.float32),
    ],
)
def test_one_step_in_place_reads_only_old_rows(shape, dtype, dynamic):
    def smooth(u):
        u[2:-1] += u[:-3] - u[3:]

    field = (100 * RNG.random(shape)).astype(dtype)
    assert counts(smooth, field, dynamic=dynamic, ulps=0)[0] == 1


@both_sizes
@pytest.mark.parametrize("direction", [1, -1])
def test_element_loops_become_kernels(direction, dynamic):
    def clipped_gradient(a, out):
        for i in range(a.shape[0]):
            for j in range(1, a.shape[1]) if direction > 0 else range(a.shape[1] - 1, 0, -1):
                slope = a[i, j] - a[i, j - 1]
                if slope > 0:
                    out[i, j] = slope * j
                else:
                    out[i, j] = 0.0

    found = stages(clipped_gradient, MATRIX, OTHER, dynamic=dynamic, ulps=0)
    assert not found._at("lhlo").find(lmhlo.Store)
    assert not found._at("lhlo").find(scf.For)


def test_a_loop_over_windows_becomes_one_kernel():
    def moving_dot(x, weights):
        out = np.empty(len(x) - 8)
        for i in range(len(out)):
            out[i] = x[i : i + 9] @ weights
        return out

    assert not stages(moving_dot, VECTOR, VECTOR[:9])._at("lhlo").find(scf.For)


@both_sizes
def test_a_recurrence_stays_in_order_and_in_a_register(dynamic):
    def decay(x):
        for i in range(1, len(x)):
            x[i] += 0.5 * x[i - 1]

    (loop,) = stages(decay, VECTOR, dynamic=dynamic, ulps=0)._at("schedule").find(scf.For)
    assert [type(op) for op in loop.body.ops if op.has_effects] == [lmhlo.Load, lmhlo.Store]
    check(decay, VECTOR[:0], dynamic=dynamic)


def filter_rows(a, steps):
    for i in range(len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] += 0.5 * a[i, j - 1] + steps[j]


def filter_rows_and_columns(a, steps):
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] += 0.5 * a[i, j - 1] - 0.5 * a[i - 1, j]


def look_up_rows(a, steps):
    for i in range(len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] += 0.5 * a[i, j - 1] + steps[steps[j]]


@pytest.mark.parametrize(
    ("function", "is_shared"),
    [(filter_rows, True), (filter_rows_and_columns, False), (look_up_rows, False)],
)
def test_threads_share_iterations_that_are_apart_and_cannot_fail(function, is_shared):
    found = stages(function, MATRIX, np.arange(400), ulps=0)
    assert bool(found._at("loops").find(scf.Parallel)) == is_shared


def test_a_shared_loop_reports_its_first_failure():
    def look_up(table, keys):
        out = np.zeros(keys.shape)
        for i in range(len(keys)):
            for j in range(1, keys.shape[1]):
                out[i, j] = out[i, j - 1] + table[keys[i, j]]
        return out

    keys = np.zeros((300, 400), int)
    assert stages(look_up, VECTOR, keys)._at("loops").find(scf.Parallel)
    keys[140, 7], keys[160, 1] = 60_000, 70_000
    with pytest.raises(IndexError, match="60000"):
        strict.jit(look_up)(VECTOR, keys)


@pytest.mark.parametrize("steps", [0, 1, 30])
def test_an_elementwise_iteration_launches_once(steps):
    def newton(target, steps):
        root = np.ones_like(target)
        for k in range(steps):
            root = 0.5 * (root + target / root) + 1e-9 * k
        return root

    loops = stages(newton, MATRIX, steps, ulps=0)._at("loops")
    assert not any(
        isinstance(x, scf.Parallel) for op in loops.find(scf.For) for x in op.body.walk()
    )


@pytest.mark.parametrize("steps", [0, 1, 6, 7])
def test_swapped_arguments_are_not_copied_in_the_loop(steps):
    def leapfrog(now, before, steps):
        for _ in range(steps):
            before[1:-1] = now[2:] + now[:-2] - before[1:-1]
            now, before = before, now
        return now

    (loop,) = stages(leapfrog, MATRIX, OTHER, steps, ulps=0)._at("lhlo").find(scf.For)
    assert sum(isinstance(op, lmhlo.Fusion) for op in loop.body.walk()) == 2


def test_a_short_accumulation_is_one_pass():
    def blur(a, weights):
        total = np.zeros((len(a) - 6, a.shape[1]))
        for k in range(7):
            total += weights[k] * a[k : k + len(a) - 6]
        return total

    assert counts(blur, MATRIX, VECTOR, ulps=0) == (1, 1)


def test_a_sum_of_products_holds_two_of_them_at_a_time():
    def total(a):
        return a[0] @ a[1] + a[1] @ a[2] + a[2] @ a[3] + a[3] @ a[0]

    a = RNG.random((4, 200, 200))
    body = stages(total, a)._at("lhlo").body
    assert counting.held_bytes(body)[1] == a[0].nbytes


@both_sizes
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "bool"])
def test_a_long_argmax_finds_the_first_best(dtype, dynamic):
    search = strict.jit(lambda x: (x.argmax(), x.argmin(), x.max(), x.min()), dynamic=dynamic)
    for length in (5000, 1, 300, 1025):
        x = RNG.integers(-50, 50, length).astype(dtype)
        check(search.__wrapped__, x, compiled=search)
        x[[-1, length // 2]] = np.nan if dtype[0] == "f" else 99
        check(search.__wrapped__, x, compiled=search)


@pytest.mark.parametrize("shape", [(9,), (40, 5), (3, 100)])
@pytest.mark.parametrize("axis", [0, -1, None])
def test_sorting_puts_nan_last(shape, axis):
    x = np.asfortranarray(RNG.random(shape))
    x.flat[[1, 4]] = np.nan
    check(lambda x: np.sort(x, axis), x)


def test_conversions_take_their_slow_path_for_large_values():
    x = np.array([1.5, -2.5, 2.0**31, -(2.0**31) - 1, 1e18, 3.0] * 9)
    check(lambda x: (x.astype(np.int64), (x.astype(np.int64) + 1).astype(np.float32)), x)


def test_a_long_program_compiles_each_distinct_loop_once():
    def program(a, b):
        for _ in (None, ...) * 30:
            a[1:] = b[:-1] - b[1:]
            a, b = b, a

    assert (
        stages(program, MATRIX[:20], OTHER[:20]).text("llvm").count("define internal i32 @task")
        == 1
    )


def test_a_product_that_streams_its_right_operand_asks_for_it_ahead():
    a, b = np.ones((24, 1000), "f4"), np.ones((1000, 500), "f4")
    assert "memref.prefetch" in strict.jit(lambda a, b: a @ b).lower(a, b).text("loops")
    assert "memref.prefetch" not in strict.jit(lambda a, b: a @ b).lower(a, b.copy()[:, :64]).text(
        "loops"
    )
    check(lambda a, b: a @ b, a, b)


def test_a_loop_that_masks_every_vector_asks_for_memory_ahead(monkeypatch):
    def prefetches(function, x):
        return len(strict.jit(function).lower(x)._at("loops").find(memref.Prefetch))

    def heavy(x):
        return np.sin(x) + np.cos(x)

    monkeypatch.setattr(Target, "vector_bits", 512)
    assert prefetches(heavy, VECTOR) == 2
    assert prefetches(heavy, VECTOR[:4096]) == prefetches(np.negative, VECTOR) == 0


def test_a_product_of_symbolic_size_calls_blas_only_when_it_is_large(monkeypatch):
    monkeypatch.setattr(blocking, "SMALLEST_BLAS_PRODUCT", 40**3)
    monkeypatch.setattr(blocking, "NARROWEST_BLAS_SIDE", 30)
    product = strict.jit(np.matmul, dynamic=True)
    for m, k, n in [(20, 21, 22), (40, 40, 40), (39, 40, 40), (300, 29, 300), (90, 80, 70)]:
        a, b = RNG.integers(9, size=(m, k)) * 1.0, RNG.integers(9, size=(k, n)) * 1.0
        check(np.matmul, a, b, compiled=product)
    loops = product.lower(a, b)._at("loops")
    large, small = (op for op in loops.body.ops if isinstance(op, scf.If))
    assert holds(large, lmhlo.UfuncLoop)
    assert not holds(small, lmhlo.UfuncLoop)


@both_sizes
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(128, 96), (303, 77), (70, 3, 45)])
def test_a_transposed_read_goes_by_bands_or_blocks(shape, dtype, dynamic, monkeypatch):
    monkeypatch.setattr(order, "LONGEST_JAMMED_CODE", 0)

    def add(a, b):
        return b + a.T[::-1] + b[..., :1]

    def bands(a, b):
        schedule = stages(add, a, b, dynamic=dynamic, ulps=0, scale=0.0)._at("schedule")
        (kernel,) = schedule.find(lmhlo.Fusion)
        return [loop.band for loop in kernel.nests[0] if loop.band]

    a, b = (RNG.integers(80, size=each).astype(dtype) for each in (shape, shape[::-1]))
    may_conflict = dynamic or a.strides[0] % order.CONFLICTING_BYTES == 0
    assert bands(a, b) == ([order.BAND_ROWS] if may_conflict else [*order.BLOCK_SHAPE])
    assert not bands(np.asfortranarray(a), b)


@pytest.mark.parametrize("size", [1, 2, 9, 40, 300])
def test_a_growing_sum_takes_in_the_element_just_stored(size):
    def sums(x):
        for j in range(len(x)):
            x[j] = (x[:j].sum() + j) % 7 + x[:j].max(initial=-1)

    check(sums, np.ones(size))


@both_sizes
def test_a_rank_one_update_in_place_copies_only_its_row_and_column(dynamic):
    def eliminate(a, k):
        a -= np.outer(a[:, k], a[k])

    lowered = stages(eliminate, MATRIX, 2, dynamic=dynamic)
    column, row = (each.shape for each in lowered._at("lhlo").find(memref.Alloc))
    assert estimate(column[1]) == estimate(row[0]) == 1
