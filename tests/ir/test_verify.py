import pytest

from stridewise.ir.builder import Builder
from stridewise.ir.core import Block, Function, Location, Returned, Value, VerifyError, Written
from stridewise.ir.dialects import mhlo, tensor
from stridewise.ir.sizes import Symbol
from stridewise.ir.text import to_text
from stridewise.ir.types import BOOL, F32, F64, I64, Tensor
from stridewise.ir.verify import verify

ROW = Tensor((4,), F32)


def function_of(body, role=Returned()):  # noqa: B008
    build = Builder(Block())
    build.location = Location("model.py", 12)
    block = build.region([ROW], lambda x: [body(build, x)])
    return Function("f", block, (None,), (role,))


def twice_negated(build, x):
    return build(mhlo.NEGATE(build(mhlo.NEGATE(x))))


def test_a_use_before_the_definition_is_a_fault_that_names_the_line():
    function = function_of(twice_negated)
    verify(function)
    function.body.ops.reverse()
    with pytest.raises(VerifyError, match=r"model.py:12: 'mhlo.negate' op: .*does not dominate"):
        verify(function)
    assert "%undefined" in to_text(function)


def test_a_value_cannot_leave_its_region():
    def body(build, x):
        sides = [build.region((), lambda: [build(mhlo.NEGATE(x))]) for _ in range(2)]
        build.emit(mhlo.If(build(mhlo.constant(True, BOOL)), tuple(sides), (ROW,)))
        return sides[0].results[0]

    with pytest.raises(VerifyError, match="does not dominate"):
        verify(function_of(body))


def test_a_size_must_be_defined_and_only_once():
    size = Symbol()
    with pytest.raises(VerifyError, match=r"the size n\d+ is used"):
        verify(function_of(lambda build, x: build(tensor.Empty((size,), F32))))

    def body(build, x):
        for _ in range(2):
            tensor.as_size(build, build(mhlo.NEGATE(build(mhlo.constant(1, I64)))), size)
        return x

    with pytest.raises(VerifyError, match="defines again"):
        verify(function_of(body))


def test_a_result_must_have_the_inferred_type():
    function = function_of(twice_negated)
    function.body.ops[-1].result.type = Tensor((4,), F64)
    with pytest.raises(VerifyError, match=r"must be \(tensor<4xf32>\), not \(tensor<4xf64>\)"):
        verify(function)


def test_sizes_are_checked_though_the_builder_let_them_pass():
    function = function_of(lambda build, x: build(tensor.ExtractSlice(x, (2,), (3,), (1,))))
    with pytest.raises(VerifyError, match="runs out of bounds"):
        verify(function)


def test_a_written_argument_keeps_its_type():
    function = function_of(lambda build, x: build(mhlo.Convert(x, F64)), Written(0))
    with pytest.raises(VerifyError, match="argument 0 cannot hold tensor<4xf64>"):
        verify(function)
    function.body.results = (Value(ROW),)
    with pytest.raises(VerifyError, match="does not dominate"):
        verify(function)
