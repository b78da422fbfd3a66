"""Text with other line ends, or with tokens of any length."""

import numpy as np
import pytest

import stridewise as sw

LINES = [
    "// Negation",
    "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {",
    "  %y = {} : tensor<2xf32>  // of each",
    "  return %y : tensor<2xf32>",
    "}",
]


@pytest.mark.parametrize("op", ["mhlo.negate %x", "stablehlo.reverse %x, dims = [0]"])
def test_lone_carriage_returns_end_lines(op):
    x = np.array([1, -1], np.float32)
    np.testing.assert_array_equal(sw.compile_mlir("\r".join(LINES).replace("{}", op))(x), -x)


@pytest.mark.parametrize("op", ["arith.negf %", "stablehlo.", "other."])
def test_an_error_quotes_only_the_ends_of_a_token(op):
    with pytest.raises(ValueError, match=r"^line 3, .*z\.\.\.z") as raised:
        sw.compile_mlir("\n".join(LINES).replace("{}", op + "z" * 10**6))
    assert len(str(raised.value)) < 1100


def test_a_number_of_a_million_digits_is_refused():
    text = "\n".join(LINES).replace("{}", f"mhlo.constant dense<{'9' * 10**6}>")
    with pytest.raises(ValueError, match=r"line 3, column 28: this number has too many digits"):
        sw.compile_mlir(text.replace("f32", "i32"))
