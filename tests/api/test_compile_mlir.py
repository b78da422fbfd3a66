import queue
import sys

import jax
import numpy as np
import pytest
from support import strict

import stridewise as sw
from stridewise import hlo


def module(arguments, results, body):
    return f"func.func @main({arguments}) -> ({results}) {{\n{body}\n}}"


AFFINE = """\
module @example {
  func.func private @scaled(%x: tensor<2x3xf32>, %k: tensor<f32>) -> tensor<2x3xf32> {
    %0 = stablehlo.broadcast_in_dim %k, dims = [] : (tensor<f32>) -> tensor<2x3xf32> loc(#a)
    %1 = stablehlo.multiply %x, %0 : tensor<2x3xf32>
    return %1 : tensor<2x3xf32>
  }
  func.func @main(%x: tensor<2x3xf32>, %k: tensor<f32>) -> tensor<3x2xf32> {
    %0 = call @scaled(%x, %k) : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
    %1 = call @scaled(%0, %k) : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
    %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32> loc("f":9:9)
    return %2 : tensor<3x2xf32>
  }
}
#a = loc("model.py":100:1)
"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def affine():
    return sw.compile_mlir("\ufeff" + AFFINE.replace("\n", "\r\n"))


def test_any_strides_and_any_kind_of_scalar_are_accepted(affine):
    wide = np.arange(24, dtype=np.float32).reshape(4, 6)
    arrays = [
        X,
        np.asfortranarray(X),
        wide[::-2, 1::2],
        np.broadcast_to(X[0], (2, 3)),
        X.astype(">f4"),
    ]
    for x, k in zip(arrays, [2, 2.0, np.float32(2), np.array(2, np.float32), 2.0], strict=True):
        np.testing.assert_array_equal(affine(x, k), 4 * x.T, strict=True)


def test_it_can_be_part_of_a_jitted_function(affine):
    np.testing.assert_array_equal(strict.jit(lambda x: affine(x + 1, 3.0)[0])(X), 9 * (X + 1).T[0])


@pytest.mark.parametrize(
    ("arguments", "error", "complaint"),
    [
        ((X,), TypeError, "takes 2 arguments, not 1"),
        ((X.astype(float), 1.0), TypeError, "argument 0 must have dtype float32, not float64"),
        ((X, 1j), TypeError, "argument 1 must have dtype float32, not complex128"),
        ((X, None), TypeError, "argument 1 must be a NumPy array"),
        ((X.tolist(), 1.0), TypeError, "argument 0 must be a NumPy array"),
        ((X[0], 1.0), ValueError, "argument 0 must have 2 axes"),
        ((X[:, :2], 1.0), ValueError, "axis 1 of argument 0 must have size 3, not 2"),
    ],
)
def test_wrong_arguments_are_refused_at_the_call(affine, arguments, error, complaint):
    with pytest.raises(error, match=complaint):
        affine(*arguments)


def test_an_integer_must_fit_its_type():
    identity = sw.compile_mlir(module("%x: tensor<ui8>", "tensor<ui8>", "return %x : tensor<ui8>"))
    assert identity(255) == 255
    for number in (256, -1):
        with pytest.raises(OverflowError, match="argument 0 is out of bounds for uint8"):
            identity(number)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("dims = [1, 0]", "dims = [1, 1]", "line 10, column 10: .*permutation"),
        ("dims = [1, 0]", "dims = [1, 0", r"line 10, column \d+: expected"),
        ("stablehlo.multiply", "stablehlo.times", "line 4, column 10: .*stablehlo.times"),
        ("@scaled(%0", "@missing(%0", "line 9, column 10: .*missing"),
        (
            "stablehlo.multiply %x, %0 : tensor<2x3xf32>",
            "stablehlo.custom_call @nowhere(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>",
            "line 4, column 10: .*unknown custom-call target 'nowhere'",
        ),
        (
            "stablehlo.multiply %x, %0 : tensor<2x3xf32>",
            "call @scaled(%x, %k) : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>",
            "line 4, column 10: .*recursive calls are unsupported",
        ),
        (
            "stablehlo.multiply %x, %0 : tensor<2x3xf32>",
            "arith.mulf %x, %0 : tensor<2x3xf32>",
            "line 4, column 10: 'arith.mulf' op: is not an op of the mhlo stage",
        ),
    ],
)
def test_faults_are_placed_in_the_text_as_it_was_given(old, new, complaint):
    with pytest.raises(ValueError, match=complaint):
        sw.compile_mlir(AFFINE.replace(old, new))


def test_it_compiles_even_where_jit_is_disabled(monkeypatch):
    monkeypatch.setenv("STRIDEWISE_DISABLE", "1")
    np.testing.assert_array_equal(sw.compile_mlir(AFFINE)(X, 1), X.T)
    np.testing.assert_array_equal(sw.from_jax(jax.numpy.negative)(X), -X)


def test_only_a_string_is_text():
    with pytest.raises(TypeError, match="as a str, not bytes"):
        sw.compile_mlir(AFFINE.encode())


def test_without_jax_our_own_text_compiles_and_the_rest_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    lowered = strict.jit(lambda x: x[:, 1:].T.sum(axis=0) > 4).lower(X)
    for stage in ("mhlo", "stablehlo"):
        assert sw.compile_mlir(lowered.text(stage))(X).tolist() == [False, True]
    needing_jax = [
        lambda: sw.compile_mlir(AFFINE),
        lambda: sw.from_jax(abs),
        lambda: strict.jit(abs, backend="xla")(X),
    ]
    for attempt in needing_jax:
        with pytest.raises(ImportError, match=r"pip install 'stridewise\[jax\]'"):
            attempt()


def test_tuples_are_nested_tuples():
    pair, scalar = "tuple<tensor<i32>, tensor<2xf64>>", "tensor<i32>"
    whole = f"tuple<{scalar}, {pair}>"
    compiled = sw.compile_mlir(
        module(
            f"%p: {pair}",
            whole,
            f"""%0 = "mhlo.get_tuple_element"(%p) {{index = 0 : i32}} : ({pair}) -> {scalar}
            %1 = mhlo.negate %0 : {scalar}
            %2 = "mhlo.tuple"(%1, %p) : ({scalar}, {pair}) -> {whole}
            return %2 : {whole}""",
        )
    )
    x = np.array([1.0, 2.0])
    result = compiled((3, x))
    np.testing.assert_equal(result, (-3, (3, x)))
    assert not np.shares_memory(result[1][1], x)
    with pytest.raises(TypeError, match="argument 0 must be a tuple of 2 items"):
        compiled((3,))


def test_tokens_order_transfers_and_custom_calls_reach_python():
    def halved(x):
        if x[0] < 0:
            raise ZeroDivisionError("from the callee")
        return x / 2

    hlo.register_custom_call("text_test_halved", halved)
    row, token = "tensor<2xf64>", "!stablehlo.token"
    compiled = sw.compile_mlir(
        module(
            "",
            "",
            f"""%t = stablehlo.after_all : {token}
            %x:2 = "stablehlo.infeed"(%t) {{infeed_config = "text"}} : ({token}) -> ({row}, {token})
            %y = stablehlo.custom_call @text_test_halved(%x#0) : ({row}) -> {row}
            %u = "stablehlo.outfeed"(%y, %x#1) {{outfeed_config = "text"}}
                : ({row}, {token}) -> {token}
            return""",
        )
    )
    for first in (1.0, -1.0):
        hlo.infeed_queue("text").put(np.array([first, 4.0]))
    assert compiled() == ()
    np.testing.assert_equal(hlo.outfeed_queue("text").get_nowait(), ([0.5, 2.0],))
    with pytest.raises(ZeroDivisionError, match="from the callee"):
        compiled()
    with pytest.raises(queue.Empty):
        hlo.outfeed_queue("text").get_nowait()


def test_sizes_that_the_text_leaves_open_are_settled_at_the_call():
    row = "tensor<?xf64>"
    add = module(f"%x: {row}, %y: {row}", row, f"%0 = mhlo.add %x, %y : {row}\nreturn %0 : {row}")
    compiled = sw.compile_mlir(add)
    for n in range(2, 9):
        np.testing.assert_array_equal(compiled(np.ones(n), np.arange(n * 1.0)), np.arange(n) + 1)
    assert compiled.cache_info().compiles == 2
    with pytest.raises(ValueError, match=r"line 2, column 6: 'mhlo.add' op: .*one type"):
        compiled(np.ones(3), np.ones(4))
    with pytest.raises(ValueError, match=r"line 2, column 6: 'mhlo.and' op"):
        sw.compile_mlir(add.replace("add", "and"))


def test_products_and_sums_may_widen_their_operands():
    a, b = np.full((2, 2, 300), 100, np.int8)
    product = jax.jit(lambda a, b: jax.numpy.dot(a, b.T, preferred_element_type=np.int32))
    got = sw.compile_mlir(product.lower(a, b).as_text(debug_info=True))(a, b)
    np.testing.assert_array_equal(got, np.full((2, 2), 3_000_000, np.int32), strict=True)


def with_size(body, result="tensor<?xf64>", claim="0 <= k <= 9223372036854775807"):
    """A function of a row of any size, and of an integer that it turns into the index %k."""
    return module(
        '%x: tensor<?xf64> {sw.sizes = ["n"]}, %given: tensor<i64>',
        result,
        f"""%scalar = tensor.extract %given[] : tensor<i64>
        %k = arith.index_cast %scalar {{sw.symbols = ["{claim}"]}} : i64 to index
        %shape = tensor.from_elements %k : tensor<1xindex>
        %c0 = arith.constant 0 : index
        %n = tensor.dim %x, %c0 : tensor<?xf64>
        %0 = {body}
        return %0 : {result}""",
    ).replace(") {\n", ') attributes {sw.symbols = ["n"]} {\n', 1)


ROWS = "tensor<?xf64> to tensor<?xf64>"
SHAPED = "(tensor<?xf64>, tensor<1xindex>) -> tensor<?xf64>"


@pytest.mark.parametrize(
    ("text", "good", "bad"),
    [
        (with_size(f"tensor.extract_slice %x[1][%k][1] : {ROWS}"), 3, [4, -1, 2**62]),
        (with_size(f"tensor.extract_slice %x[0][%k][%k] : {ROWS}"), 2, [3, 2**32 + 1, 2**63 - 1]),
        (with_size(f"tensor.extract_slice %x[0][%k][1] : {ROWS}", claim="0 <= k <= n"), 4, [5]),
        (
            with_size(
                f"tensor.insert_slice %x into %x[%k][%n][1] : {ROWS}".replace(" to ", " into ")
            ),
            0,
            [1],
        ),
        (with_size(f'tensor.cast %x {{sw.results = ["k"]}} : {ROWS}'), 4, [5, 0]),
        (with_size(f"mhlo.dynamic_reshape %x, %shape : {SHAPED}"), 4, [5, 3]),
        (
            with_size(
                '"mhlo.dynamic_broadcast_in_dim"(%x, %shape)'
                f" {{broadcast_dimensions = array<i64: 0>}} : {SHAPED}"
            ),
            4,
            [8],
        ),
        (with_size("tensor.empty(%k) : tensor<?xf64>", claim="-inf <= k <= inf"), 0, [-1, 2**61]),
        (
            with_size(
                'mhlo.custom_call @sw.strided_slice(%x) {sw.offset = 3, sw.shape = ["k"],'
                " sw.strides = [-1]} : (tensor<?xf64>) -> tensor<?xf64>"
            ),
            4,
            [5],
        ),
    ],
    ids=range(9),
)
def test_text_cannot_lead_generated_code_out_of_its_arrays(text, good, bad):
    x, compiled = np.arange(4.0), sw.compile_mlir(text)
    np.testing.assert_array_equal(
        compiled(x, np.int64(good)), sw.compile_mlir(text, backend="reference")(x, np.int64(good))
    )
    for k in bad:
        with pytest.raises(ValueError, match=r"line [37], column \d+"):
            compiled(x, np.int64(k))


def test_a_claim_to_write_in_place_does_not_change_an_argument():
    def clear(x):
        x[0] = 0

    x = np.ones(3)
    text = strict.jit(clear).lower(x).text("mhlo")
    assert "sw.in_place" in text
    assert sw.compile_mlir(text)(x).tolist() == [0, 1, 1] and x.all()


def test_checks_in_our_own_text_still_raise():
    compiled = sw.compile_mlir(strict.jit(lambda x, i: x[i]).lower(X, np.int64(0)).text("mhlo"))
    np.testing.assert_array_equal(compiled(X, -1), X[-1])
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        compiled(X, 2)


@pytest.mark.parametrize(
    ("error", "message", "complaint"),
    [("os.system", "", "unknown exception class"), ("KeyError", "{0.real}", "for each plain")],
)
def test_a_check_names_only_exceptions_and_formats_only_integers(error, message, complaint):
    check = f'mhlo.custom_call @sw.check(%p) {{sw.error = "{error}", sw.message = "{message}"}}'
    with pytest.raises(ValueError, match=complaint):
        sw.compile_mlir(module("%p: tensor<i1>", "", f"{check} : (tensor<i1>) -> ()\nreturn"))
