"""Literals survive printing, and faults in text are reported where they are."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.outside import verify_with_jaxlib

from stridewise.ir.builder import Builder
from stridewise.ir.core import Block, Function, Returned
from stridewise.ir.dialects import mhlo
from stridewise.ir.text import MLIRError, parse, to_text
from stridewise.ir.text.jaxlib import parse_any
from stridewise.ir.text.module import Module
from stridewise.ir.types import ELEMENTS

TEXT = """\
func.func @main(%x: tensor<?x3xf32>, %y: tensor<3xf32>) -> tensor<?x3xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x3xf32>
  %c3 = arith.constant 3 : index
  %shape = tensor.from_elements %n, %c3 : tensor<2xindex>
  %k = mhlo.constant dense<[1.0, 2.5, -3.0e+00]> : tensor<3xf32>
  %ky = mhlo.multiply %k, %y : tensor<3xf32>
  %b = "mhlo.dynamic_broadcast_in_dim"(%ky, %shape) {broadcast_dimensions = array<i64: 1>}
      : (tensor<3xf32>, tensor<2xindex>) -> tensor<?x3xf32>
  %sum = mhlo.add %x, %b : tensor<?x3xf32>
  return %sum : tensor<?x3xf32>
}
"""


def constants(*arrays):
    build = Builder(Block())
    body = build.region((), lambda: [build(mhlo.Constant(each)) for each in arrays])
    return Function("constants", body, (), (Returned(),) * len(arrays))


@pytest.mark.parametrize("element", ELEMENTS, ids=str)
def test_constants_keep_every_bit(element):
    noise = np.random.default_rng(1).integers(0, 256, 600 * 16, np.uint8)
    values = (noise & 1 if element.kind == "b" else noise).view(element.dtype)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-7, 1e4] if element.kind in "fc" else [0, 1]
    arrays = [values[:0].reshape(2, 0), values[0, ...], values[:250].reshape(5, 50), values[:600]]
    arrays += [np.array(special, element.dtype), np.repeat(values[:1], 300)]
    text = to_text(constants(*arrays))
    verify_with_jaxlib(text)
    by_jaxlib = text.replace("mhlo.constant", "stablehlo.constant").replace(
        "return", "%unused = stablehlo.iota dim = 0 : tensor<1xi8>\nreturn"
    )
    for function in (parse(text), Module(parse_any(by_jaxlib)).read(trusted=True)):
        for op, array in zip(function.find(mhlo.Constant), arrays, strict=True):
            assert (op.value.shape, op.value.tobytes()) == (array.shape, array.tobytes())


def test_marks_line_ends_comments_and_locations_change_nothing():
    noisy = TEXT.replace("index\n", 'index loc("a)b.py":1:2) // %n = }\n').replace("\n", "\r\n")
    noisy = '\ufeff#here = loc(callsite("f" at unknown))\n' + noisy.rstrip() + " loc(#here)"
    assert to_text(parse(noisy)) == to_text(parse(TEXT))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("%k, %y", "%k, %z", "line 7, column 27: %z is not defined here"),
        ("%k, %y", "%k, %sum", "line 7, column 27: %sum is not defined here"),
        ("%c3 =", "%c0 =", "line 4, column 3: %c0 is defined twice"),
        ("%k, %y", "%k, %x", "line 7, .*operand 1 has type tensor<.x3xf32>, not tensor<3xf32>"),
        ("%k, %y", "%k", "line 7, column 9: 'mhlo.multiply' op: takes 2 operands"),
        ("mhlo.multiply", "mhlo.and", "line 7, column 9: 'mhlo.and' op: is not defined on f32"),
        ("tensor.dim", "tensor.dam", "line 3, column 8: the op 'tensor.dam' is unknown"),
        ("mhlo.dynamic_b", "mhlo.b_", "line 8, column 8: the op 'mhlo.b_roadcast_in_dim' is"),
        ("i64: 1>", "i64: 2>", r"line 8, column 8: .*broadcast_dimensions \[2\] must be in"),
        ("array<i64: 1>", '"1"', "line 8, .*broadcast_dimensions: expected integers"),
        ("{broadcast_d", "{d", "line 8, .*needs the attribute 'broadcast_dimensions'"),
        ("constant 3", "constant 4", "line 8, .*has type tensor<.x4xf32>, not tensor<.x3xf32>"),
        ("constant 0", "constant 2", r"line 3, .*the axis \[2\] must be in \[0, 2\)"),
        ("2.5, ", "", r"line 6, column 22: the value has shape \[2\], not \[3\]"),
        ("2.5", "two", "line 6, column 34: expected a number, found 'two,'"),
        ("%y: tensor<3xf32>", "%y: tensor<3xf8E5M2>", "line 1, column 51: the type 'f8E5M2'"),
        ("%y: tensor<3xf32>", "%y: tensor<*xf32>", "line 1, .*unranked"),
        ("-> tensor<?x3xf32> {", "-> tensor<f32> {", "line 11, column 3: .*is declared as"),
        ("}\n", "", "line 8, .*expected '}'"),
        ("func.func @main", "func.func private @f", "line 1, column 1: expected a function named"),
    ],
)
def test_a_fault_is_reported_with_its_position(old, new, complaint):
    assert old in TEXT
    with pytest.raises(MLIRError, match=complaint):
        parse(TEXT.replace(old, new, 1))


@pytest.mark.parametrize("text", ["", " \n", "\0", "module {", '"a"() {b = ' + "[" * 5000])
def test_text_that_is_no_module_is_an_error(text):
    with pytest.raises(MLIRError, match=r"line \d+, column \d+"):
        parse(text)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.data())
def test_damaged_text_gives_a_function_or_an_error_with_a_position(data):
    text = data.draw(st.sampled_from([TEXT, to_text(parse(TEXT), generic=True)]))
    places = st.integers(0, len(text))
    start, source, lengths = data.draw(places), data.draw(places), st.integers(0, 12)
    patch = text[source : source + data.draw(lengths)]
    try:
        function = parse(text[:start] + patch + text[start + data.draw(lengths) :])
    except MLIRError as error:
        assert min(error.position) >= 1
    else:
        assert to_text(parse(to_text(function))) == to_text(function)
