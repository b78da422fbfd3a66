"""Each kind of fault that the fuzzer has found, at its smallest."""

import itertools
import operator

import numpy as np
import pytest
from support import strict
from support.compare import check
from support.sources import evaluated

import stridewise as sw
from stridewise.ir.dialects import vector
from stridewise.ir.target import Target
from stridewise.ir.verify import verify
from stridewise.lowering.emit import lower_to_loops

from .checking import verifying

MATRIX = np.arange(25.0).reshape(5, 5)


def test_a_reduction_from_before_a_loop_is_stored_in_it():
    def fill(a, out):
        for i in range(1, len(a)):
            out[0, i * i % 5] = a.min()

    check(fill, np.arange(7.0), MATRIX)


@pytest.mark.parametrize("dynamic", [False, True])
def test_overlapping_arguments_swap_in_a_nest_of_loops(dynamic):
    def exchange(b, c):
        for i in range(len(b)):
            for j in range(1, i):
                b[i, :j] -= 1
                b, c = c, b

    memory = np.arange(60.0)
    check(exchange, memory[:25].reshape(5, 5), memory[3:53:2].reshape(5, 5), dynamic=dynamic)


def test_a_long_chain_of_branches_compiles():
    def clamp(x):
        for k in [*range(40)]:
            if x[k % 5, 0] > k:
                x[0, k % 5] = k

    check(clamp, MATRIX)


def test_a_row_is_read_before_a_column_that_crosses_it_is_written():
    def cross(b):
        b[2:, 4] = b[3, 2:]

    actual, expected = MATRIX.copy(), MATRIX.copy()
    strict.jit(cross)(actual)
    expected[2:, 4] = MATRIX[3, 2:]
    np.testing.assert_array_equal(actual, expected)


def test_a_size_that_is_stretched_has_no_say_in_the_memory_order():
    check(lambda x, y: x + y, np.asfortranarray(MATRIX), np.ones((1, 1)), dynamic=True)


def test_an_index_from_the_data_into_an_empty_axis():
    def shuffle(a, b):
        for k in range(len(b)):
            a[b[k], 1] = a[b[k], 0]

    check(shuffle, MATRIX[:0], np.zeros(9, int), raises=True)
    verify(strict.jit(shuffle).lower(MATRIX[:0], np.zeros(9, int))._mhlo)


@pytest.mark.parametrize("steps", [2, 3])
def test_two_results_are_one_array_on_the_paths_where_they_are(steps):
    def exchange(b, steps):
        x = first = np.ones(5)
        for _ in range(steps):
            x, b = b, x
        return b, first

    one, other = strict.jit(exchange)(np.zeros(5), steps)
    assert np.shares_memory(one, other) == bool(steps % 2)


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_overlapping_arguments_take_turns_with_fresh_arrays(steps):
    def exchange(b, c, d, steps):
        for _ in range(steps):
            for _ in range(steps):
                c, d = d, c
                c, b = b, c
            d[1:3] += 3
            b = c * b
            c ^= b
        return b + 0, c + 0, d + 0

    memory = np.arange(14)
    check(exchange, memory[:6], memory[7:1:-1], memory[1:13:2], steps)


@pytest.mark.parametrize("index", [1, 9])
def test_a_transposed_square_is_written_in_nested_branches(index):
    def flip(b, e):
        if e[1] > 0:
            b[0, 0] = 2
            if e[2] > 0:
                b[:, 1] += 1
        b[e[0], 0] = 7

    check(flip, np.asfortranarray(MATRIX), np.array([index, 1, 1]), raises=index > 4)


def test_one_of_two_overlapping_arguments_is_returned_as_itself():
    def choose(a, b):
        a[1] += 1
        if a[0, 0] > 0:
            a, b = b, a
        return b

    check(choose, MATRIX, MATRIX.T)
    check(choose, MATRIX[1:], MATRIX[::-1][1:])


@pytest.mark.parametrize("dtype", ["i1", "u2", "?", "f2"])
def test_narrow_elements_get_no_long_masks_where_each_lane_is_a_branch(dtype):
    def darkest(image):
        return image[..., 2].min(axis=1), image.max()

    image = np.random.default_rng(0).integers(0, 99, (5, 501, 4)).astype(dtype)
    check(darkest, image, dynamic=True)
    lowered = strict.jit(darkest, dynamic=True).lower(image)
    masks = lower_to_loops(lowered._at("lhlo"), Target("x86_64", "haswell", "+avx2")).find(
        vector.MaskedLoad
    )
    assert max(each.result.type.lanes for each in masks) <= 32


@pytest.mark.parametrize("flag", [0.0, 1.0])
def test_both_paths_of_a_branch_change_something_and_raise(flag):
    def fail(empty, flags):
        local = flags + 1
        if flags[0]:
            local[0] = flags[1] = 5
            return empty[0]
        else:
            local = local * 2
            raise ValueError("no flag")

    check(fail, np.zeros(0), np.full(2, flag), raises=True)


def test_a_rolled_array_is_searched_in_blocks():
    x = np.random.default_rng(0).random(5000)
    check(lambda x, shift: np.roll(x, shift).argmin(), x, 700, dynamic=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: np.concatenate((a[1:, :, 0], b[:, :, 0].T)),
        lambda a, b: np.concatenate((a[:, 1:, 0].T, b[:, 1:, 0].T)),
        lambda a, b: a[0].T + b[0, :, :1],
        lambda a, b: a[:, 1:].transpose(2, 1, 0) + b[1:].transpose(2, 0, 1),
    ],
)
@pytest.mark.parametrize("sizes", [(2, 3, 4), (4, 3, 2)])
def test_a_symbolic_size_that_is_one_has_no_say_in_the_memory_order(function, sizes):
    compiled = strict.jit(function, dynamic=True)
    for n in sizes:
        check(function, *np.arange(2.0 * n**3).reshape(2, n, n, n), compiled=compiled)


@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_stacking_places_the_new_axis_in_memory_as_numpy_does(order, axis):
    def stack(a, b):
        return np.stack((a, a), axis), np.stack((a, b), axis), np.concatenate((b, b), axis % 3)

    a = np.arange(27.0).reshape(3, 3, 3).transpose(order)
    check(stack, a, np.broadcast_to(a[:1], a.shape))


def test_a_loop_that_a_guard_shows_never_to_run_may_index_anything():
    def fold(a, b):
        n = len(b)
        for i in range(1, n):
            b[2 % n] += b[i]
        for i in range(n - 1, 0, -1):
            a[i] += a[i // 2]

    compiled = strict.jit(fold, dynamic=True)
    with verifying():
        for n in (4, 0, 3):
            check(fold, np.ones(n), np.ones((n, 3)), compiled=compiled)
    text = compiled.lower(np.ones(0), np.ones((0, 3))).text("mhlo")
    assert "mhlo.while" in text
    sw.compile_mlir(text)


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "take", [lambda a, i: a[i], np.take, lambda a, i: np.take_along_axis(a, i, 0)]
)
def test_nothing_is_gathered_from_an_empty_axis(take, dynamic, count):
    arguments = np.ones(1), np.zeros(count, int)
    with verifying():
        check(lambda a, i: take(a[:-1], i), *arguments, raises=count > 0, dynamic=dynamic)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("key", ["i", ":, i", "i, i", "i, 0", "i, None"])
def test_indices_lend_their_memory_order_only_to_single_elements(key, dynamic):
    compiled = strict.jit(pick := evaluated(f"lambda a, i: a[{key}]", globals()), dynamic=dynamic)
    indices = np.zeros((3, 2), int).T
    for shape in ((4, 5), (4, 1), (1, 4), (5, 4)):
        check(pick, np.ones(shape), indices, compiled=compiled)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("form", ["a[i, 0]", "a[i, i]", "a[i, a]", "i.cumsum(0)"])
def test_an_axis_that_is_repeated_has_no_say_in_the_memory_order(form, dynamic):
    arguments = np.zeros((3, 2), int).T, np.broadcast_to(np.int32([0, 1, 0]), (2, 3))
    check(evaluated(f"lambda a, i: {form}", globals()), *arguments, dynamic=dynamic)


def test_the_imaginary_part_of_real_numbers_is_in_their_memory_order():
    check(lambda a: (a.imag, a.T.imag, a.T[::2].imag), MATRIX)


def test_a_symbolic_size_that_is_one_does_not_move_an_axis_that_is_repeated():
    a = np.broadcast_to(MATRIX.T[:, None], (5, 3, 5))
    check(lambda a, n: a[..., :n] + 1, a, 1, dynamic=True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "form", ["x.sum(0)", "x.T.any(2)", "np.concatenate((x, a))", "np.einsum('ijk->jk', x)"]
)
@pytest.mark.parametrize("source", ["a[2:] + 1", "a[2:]", "a.copy('K')[2:]"])
def test_a_new_array_that_is_empty_has_no_memory_order(source, form, dynamic):
    compiled = strict.jit(
        function := evaluated(f"lambda a: (lambda x: {form})({source})", globals()), dynamic=dynamic
    )
    for length in (4, 2, 5):
        check(function, np.ones((length, 3, 4), order="F"), compiled=compiled)


@pytest.mark.parametrize("first", [0, 1, 2, 3])
@pytest.mark.parametrize(
    "make",
    [
        lambda n: np.ones((4, n)),
        lambda n: np.ones((3, 4, n + 1))[..., 1:].copy(),
        lambda n: np.ones((4, abs(n - 2), 3)),
        lambda n: np.arange(12 * n).reshape(3, n, 4),
    ],
)
def test_a_tiny_first_size_does_not_fix_the_memory_order(make, first):
    def both_ways(n):
        return make(n).T + 1, make(n) + 1

    compiled = strict.jit(both_ways)
    for n in (first, 6):
        check(both_ways, n, compiled=compiled)


def test_overlapping_arguments_lend_their_present_memory_order():
    def bump(a, b):
        a += 1
        return b + 1

    compiled = strict.jit(bump, dynamic=True)
    for view in (lambda x: x[::2], lambda x: x[::2].T, lambda x: x[:, ::2]):
        check(bump, MATRIX, view(MATRIX), compiled=compiled)


def read_masked(a, mask):
    return a[mask], a[None][0, mask], a[None][:, mask]


def write_masked(a, mask):
    a[mask] = 1
    a[mask] += a[mask] * 2
    a[None][:, mask] = 7


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("use", [read_masked, write_masked])
def test_an_empty_axis_of_a_mask_fits_any_axis(use, dynamic):
    compiled = strict.jit(use, dynamic=dynamic)
    for shape in [(0,), (5,), (4,), (0, 5), (5, 5), (5, 0), (0, 0), (0, 4), (6, 5)]:
        raises = not set(shape) <= {0, 5}
        check(use, MATRIX, np.ones(shape, bool), compiled=compiled, raises=raises)


@pytest.mark.parametrize("use", [read_masked, write_masked])
def test_a_mask_that_the_data_leaves_empty_fits_any_axis(use):
    def use_kept(a, flags):
        return use(a, flags[flags > 0] > 1), use(a[0], flags[flags > 0] > 1)

    compiled = strict.jit(use_kept)
    for kept in range(8):
        flags = (np.arange(7) < kept) * (1 + np.arange(7) % 2)
        check(use_kept, MATRIX, flags, compiled=compiled, raises=kept not in (0, 5))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_matrix_is_written_through_a_mask_only_if_an_empty_axis_stands_in(dynamic):
    def write(a, mask):
        a[mask] = np.ones((1, 1))

    def write_kept(a, flags):
        write(a, flags[flags > 0] > 1)

    compiled = strict.jit(write, dynamic=dynamic)
    for shape in [(0, 5), (5, 5), (0, 0), (4, 5)]:
        check(write, MATRIX, np.ones(shape, bool), compiled=compiled, raises=0 not in shape)
    compiled = strict.jit(write_kept, dynamic=dynamic)
    for kept in (0, 3, 5):
        check(write_kept, MATRIX[0], 2 * (np.arange(7) < kept), compiled=compiled, raises=kept > 0)


def assign_at(a, at, values):
    a[at] = values


def assign_in_rows(a, at, values):
    a[None][:, at] = values


def assign_along(a, at, values):
    np.put_along_axis(a, at, values, 0)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("write", [assign_at, assign_in_rows, assign_along, np.add.at])
def test_of_a_bad_index_and_a_bad_value_numpys_choice_is_reported(write, dynamic):
    def f(a, at, values):
        write(a, at, values)

    compiled = strict.jit(f, dynamic=dynamic)
    for size in (4, 0):
        for count in (2, 3):
            at, values = np.array([0, 9]), np.ones(count)
            check(f, np.zeros(size), at, values, compiled=compiled, raises=True)


@pytest.mark.parametrize(
    ("write", "count", "error"),
    [
        (np.put, 2, IndexError),
        (lambda a, at, values: operator.setitem(a.flat, at, values), 2, IndexError),
        (lambda a, at, values: np.put_along_axis(a, at, values, None), 2, IndexError),
        (lambda a, at, values: np.put_along_axis(a, at, values, None), 3, (ValueError, IndexError)),
    ],
)
def test_a_flat_write_that_raises_writes_what_numpy_does(write, count, error):
    arguments = np.zeros(4), np.array([0, 9]), np.ones(count)
    assert isinstance(check(lambda *args: write(*args), *arguments, raises=True), error)


def read_crossed(a, rows, columns):
    return a[rows[:, None], columns[columns > 0]], a[rows[:, None], columns > 0]


def write_crossed(a, rows, columns):
    a[rows[:, None], columns[columns > 0]] = 1
    np.add.at(a, (rows[:, None], columns > 0), 2)
    a[rows[:, None], columns[:0]] = 3


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("use", [read_crossed, write_crossed])
def test_an_index_that_is_broadcast_away_is_not_checked(use, dynamic):
    compiled = strict.jit(use, dynamic=dynamic)
    for last_row in (3, 99):
        for kept in (0, 1, 3):
            rows, columns = np.array([-1, last_row]), np.arange(5) * (np.arange(5) <= kept)
            raises = last_row == 99 and kept > 0
            check(use, MATRIX, rows, columns, compiled=compiled, raises=raises)


def copy_is_read_later(a, b):
    old = a.copy()
    if b[0] > 0:
        a[2] = 7
        assert b[1] > 0
    return old + 1


def copy_is_updated_too(a, b):
    old = a.copy()
    if b[0] > 0:
        old[1] = 5
        a[2] = 7
        assert b[1] > 0
    return old + 1


def copy_is_made_for_a_view(a, b):
    old = a.T.copy()
    for k in range(len(b)):
        if b[0] > 0:
            a.T[k] += old[k]
            assert b[1] > 0
    return old + 1


@pytest.mark.parametrize("f", [copy_is_read_later, copy_is_updated_too, copy_is_made_for_a_view])
def test_a_write_in_a_branch_stands_after_an_error_though_the_old_contents_are_kept(f):
    compiled = strict.jit(f)
    for b in ([1, 1], [1, 0], [0, 0]):
        check(f, MATRIX.copy(), np.array(b), compiled=compiled, raises=b == [1, 0])


def idle_branch(a, b):
    if b[0] > 0:
        a[1:] = np.where(False, 1, a[1:])
    a[2] = 7
    assert b[1] > 0


def idle_loop(a, b):
    for _ in range(b[0]):
        a[:0] = 1
    a[2] = 7
    assert b[1] > 0


def idle_branch_in_a_loop(a, b):
    for k in range(b[0] + 1):
        if b[k] > 0:
            a[:0] = 1
        a[2] = 7
        assert b[1] > 0


def idle_branch_before_a_loop(a, b):
    if b[0] > 0:
        if b[1] > 0:
            a[:0] = 1
        a[:, :0] = 1
    for k in range(b[0] + 1):
        a[k] = 7
        assert b[1] > 0


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "f", [idle_branch, idle_loop, idle_branch_in_a_loop, idle_branch_before_a_loop]
)
def test_a_write_stands_after_an_error_though_the_writes_before_it_were_removed(f, dynamic):
    compiled = strict.jit(f, dynamic=dynamic)
    for b in ([1, 1], [1, 0], [0, 0]):
        check(f, MATRIX.copy(), np.array(b), compiled=compiled, raises=b[1] == 0)
