"""Every stage of a range of programs is real MLIR, reads back, and means what the function does."""

import copy
import functools

import numpy as np
import pytest
from support import strict
from support.outside import verify_with_jaxlib, verify_with_mlir_opt

import stridewise as sw
from stridewise import hlo
from stridewise.backends import xla
from stridewise.ir.text import parse, to_text

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 6, 8))
INDICES = np.array([4, 0, 2, 2])


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def views_and_writes(x, y):
    x[1:, ::2] += y[:-1, 1::2]
    y[0] = x[::-1][1]
    return (x * 2).reshape(-1), x.T[2], (y + 1)[1:], x[99:, 50:] + 1


def every_kind_of_element(x, z, u):
    wide = np.log2(np.abs(z)) + np.exp2(x).astype(np.float32)
    return wide, z * z.conj() + x, (u // 3 > 7) & (x > 0), x.astype(np.float16), x.argmax(axis=0)


def integer_arguments(x, row, count):
    return x[row] * row, x[:count].sum()


def products(x, y):
    return x @ y.T + np.arange(x.shape[0]), np.cumsum(x, axis=1), x[0] @ y[1]


def long_product(x):
    return np.full((8, 1000), x[0, 0]) @ np.full((1000, 200), x[0, 1])


def indexed(x, indices):
    picked = x[indices]
    x[indices[:2]] = 0.5
    return picked, np.concatenate([x, picked]), np.pad(x, 1)


def loops(x, steps):
    total = 0.0
    for i in range(steps):
        if x[i, 0] > 0:
            x[i] *= 2
        total += x[i, i]
    while total < 100:
        total = abs(total) * 2 + 1
    return total


def windows_and_orders(x):
    pooled = hlo.reduce_window(x, np.float64(-np.inf), hlo.maximum, (2, 2), (2, 1))
    return pooled, hlo.sort(x, lambda a, b: a > b, dimension=0), *hlo.top_k(x, 2)


def moves(x, at):
    padded = hlo.pad(x, 1.0, (1, -1), (x.shape[0], 2), (1, 0))
    block = hlo.dynamic_slice(padded, (at[0], at[1]), (2, x.shape[1]))
    chosen = hlo.case(at[1].astype(np.int32), [lambda: -x, lambda: x * x])
    state, bits = hlo.rng_bit_generator("THREE_FRY", at[:2].astype(np.uint64), x.shape)
    corner = hlo.slice(x, (1, 0), x.shape, (2, 3))
    rounded = hlo.reduce_precision(hlo.optimization_barrier(x), 8, 7)
    return hlo.dynamic_update_slice(chosen, block, (at[2], at[3])), state, bits, corner, rounded


def transforms(x, y):
    kernel, lower = y[None, None, :2, :3], hlo.cholesky(x @ x.T, lower=True)
    image = hlo.convolution(x[None, None], kernel, (1, 2), ((1, 0), (2, x.shape[0])), (2, 1))
    solved = hlo.triangular_solve(lower, y, lower=True, transpose_a="TRANSPOSE")
    return image, solved, hlo.fft(x, "RFFT", x.shape)


def diagonals(x):
    np.fill_diagonal(x, 3.0)
    windows = np.lib.stride_tricks.sliding_window_view(x[1], 3)
    return windows * np.diagonal(x, 1)[:3], np.maximum.accumulate(x[::-1])


def transfers(x):
    received, token = hlo.infeed(hlo.create_token(), [(x.shape, x.dtype)], "a queue")
    hlo.outfeed([received, hlo.rng(x[0, 0], x[0, 1], x.shape, "NORMAL")], hlo.after_all(token))
    return np.unique(x)


def shrinking(x):
    x = x[0].copy()
    while x.size > 1 and x[0] != 7:
        x = x[1:] + x[:-1]
    return x


def data_dependent(x):
    return x[x > 0]


def host_calls(x):
    return np.linalg.solve(x[:, :6], x[:, 7]), np.median(x)


EXPORTABLE = {
    softmax: (X,),
    views_and_writes: (X, Y),
    every_kind_of_element: (X, X + 1j * Y, RANDOM.integers(0, 255, X.shape, np.uint8)),
    integer_arguments: (X, -2, 3),
    products: (X, Y),
    indexed: (X, INDICES),
    loops: (X, 5),
    windows_and_orders: (X,),
    moves: (X, INDICES),
    transforms: (X, Y),
    diagonals: (X,),
}
PROGRAMS = EXPORTABLE | dict.fromkeys(
    [long_product, shrinking, data_dependent, host_calls, transfers], (X,)
)


def cases(programs):
    return pytest.mark.parametrize(
        ("program", "dynamic"), [(each, dynamic) for each in programs for dynamic in (False, True)]
    )


@functools.cache
def lowered(program, dynamic):
    """The dynamic version also has arguments with strides of their own."""
    arguments = [
        np.repeat(each, 2, axis=0)[::2] if dynamic and np.ndim(each) == 2 else each
        for each in copy.deepcopy(PROGRAMS[program])
    ]
    return strict.jit(program, dynamic=dynamic).lower(*arguments)


def assert_means_the_same(program, results):
    """The results are those of the function, and then each argument that it writes to."""
    before = PROGRAMS[program]
    after = copy.deepcopy(before)
    returned = program(*after)
    written = [new for old, new in zip(before, after, strict=True) if not np.array_equal(old, new)]
    expected = [*(returned if isinstance(returned, tuple) else [returned]), *written]
    for got, want in zip(results, expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-14, strict=True)


@cases(PROGRAMS)
@pytest.mark.parametrize("stage", ["mhlo", "canonical", "lhlo", "schedule", "loops", "memref"])
def test_stage_reads_back_in_both_forms(program, dynamic, stage):
    custom, generic = (lowered(program, dynamic).text(stage, generic=g) for g in (False, True))
    assert to_text(parse(custom), generic=True) == generic
    assert to_text(parse(generic)) == custom


@cases(PROGRAMS)
def test_jaxlib_verifies_the_mhlo_stage(program, dynamic):
    for generic in (False, True):
        verify_with_jaxlib(lowered(program, dynamic).text("mhlo", generic=generic))


@cases(PROGRAMS)
@pytest.mark.parametrize("stage", ["loops", "memref"])
def test_mlir_opt_verifies_the_low_stages(program, dynamic, stage):
    text = lowered(program, dynamic).text(stage, generic=True)
    assert to_text(parse(verify_with_mlir_opt(text)), generic=True) == text


@cases(EXPORTABLE)
def test_xla_runs_the_export(program, dynamic):
    text = lowered(program, dynamic).text("stablehlo")
    assert "?" not in text and "tensor." not in text and "arith." not in text
    assert to_text(parse(text), dialect="stablehlo") == text
    assert_means_the_same(program, xla.load(text)(*map(np.asarray, PROGRAMS[program])))


@cases([*EXPORTABLE, shrinking, data_dependent])
def test_the_mhlo_stage_compiles_again(program, dynamic):
    arguments = copy.deepcopy(PROGRAMS[program])
    results = sw.compile_mlir(lowered(program, dynamic).text("mhlo"))(*arguments)
    assert_means_the_same(program, results if isinstance(results, tuple) else [results])
    np.testing.assert_equal(arguments, PROGRAMS[program])


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (data_dependent, "depends on the data"),
        (shrinking, "depends on"),
        (host_calls, "'linalg.solve'"),
    ],
)
def test_the_export_refuses_what_xla_cannot_run(program, cause):
    with pytest.raises(sw.TraceError, match=rf"test_stages.py:\d+: .*{cause}"):
        lowered(program, False).text("stablehlo")


def test_an_index_argument_stays_an_argument_of_the_export():
    text = strict.jit(lambda x, row: x[row] * 2).lower(X, 1).text("stablehlo")
    np.testing.assert_array_equal(xla.load(text)(X, np.array(4)), [X[4] * 2])


def test_arguments_that_overlap_are_exported_as_views_of_one_array():
    def shift(target, source):
        target += source

    x = np.arange(9.0)
    lowered = strict.jit(shift, dynamic=True).lower(x[2::2], x[:4])
    verify_with_jaxlib(text := lowered.text("mhlo"))
    assert to_text(parse(text)) == text
    verify_with_jaxlib(lowered.text("stablehlo"))
    strict.jit(shift, backend="xla")(x[2::2], x[:4])
    assert x.tolist() == [0, 1, 2, 3, 5, 5, 8, 7, 11]


def test_a_result_that_only_python_can_choose_is_its_options_and_a_tag():
    def function(x):
        return x[0] if x[0, 0] > 0 else x[1, 1]

    compiled = sw.compile_mlir(strict.jit(function).lower(X).text("mhlo"))
    outcomes = [compiled(x) for x in (X, -X)]
    assert [len(each) for each in outcomes] == [3, 3]
    assert outcomes[0][-1] != outcomes[1][-1]
    for x, (*options, _) in zip((X, -X), outcomes, strict=True):
        assert any(np.array_equal(each, function(x)) for each in options)


def test_the_native_stages_print():
    assert "define" in lowered(softmax, False).text("llvm")
    assert "entry:" in lowered(softmax, False).text("asm")


def test_an_unknown_stage_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r"unknown stage 'hlo'.*mhlo, stablehlo"):
        lowered(softmax, False).text("hlo")


def test_a_function_name_stays_text():
    def function(x):
        return -x

    function.__name__ = 'a" { \\ \n é'
    text = strict.jit(function).lower(X).text("mhlo")
    verify_with_jaxlib(text)
    assert parse(text).name == function.__name__
