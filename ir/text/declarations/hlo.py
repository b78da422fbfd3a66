"""The syntax of MHLO's ops."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...core import require
from ...dialects import mhlo
from ...types import I32, I64, Tensor
from .. import codecs, fields
from ..attributes import case_of, dense
from ..fields import Coded, Field, Member
from ..syntax import declare
from ..tree import Name, Node, Opaque

if TYPE_CHECKING:
    from ..reader import Reader
    from ..writer import Writer


def _declare_primitive(primitive: mhlo.Primitive, name: str, kinds: str) -> None:
    def fits(op: mhlo.Elementwise) -> bool:
        return op.primitive is primitive and op.inputs[0].element.kind in kinds

    def is_on_tensors(node: Node) -> bool:
        """The ops of `math` also stand for scalar and vector instructions."""
        return not name.startswith("math.") or isinstance(node.result_type, Tensor)

    declare(
        mhlo.Elementwise, name, given={"primitive": primitive}, when=fits, matches=is_on_tensors
    )


for _name, _primitive in mhlo.PRIMITIVES.items():
    if _name.startswith("math."):  # That dialect has no complex numbers.
        _declare_primitive(_primitive, _name.replace("math.", "sw.complex_"), "c")
    _declare_primitive(_primitive, _name, "biufc")

declare(mhlo.Constant, value=Coded(lambda value, _: dense(value), codecs.dense_value))
for _kind in (mhlo.Iota, mhlo.BroadcastInDim, mhlo.Reshape):
    declare(_kind, shape=fields.STATIC_SHAPE)
    declare(_kind, _kind.name.replace(".", ".dynamic_"), shape=fields.SHAPE_OPERAND)


class _ComparisonType(Field):
    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        if value:
            node.attributes["compare_type"] = Opaque(writer.dialect, "comparison_type TOTALORDER")

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> bool:
        case = case_of(node.attributes.get("compare_type", Opaque("", "NOTYPE")))
        kinds = {"SIGNED": "i", "UNSIGNED": "bu", "FLOAT": "fc", "TOTALORDER": "f"}
        element = reader.value(node.operands[0]).element
        require(
            case == "NOTYPE" or element.kind in kinds.get(case, ""),
            f"a {case} comparison is not defined on {element}",
        )
        return case == "TOTALORDER"


declare(
    mhlo.Compare,
    direction=codecs.enumeration("comparison_direction", "comparison_direction"),
    total_order=_ComparisonType(),
)


def _members(key: str, kind: str, names: str) -> dict[str, Any]:
    return {name: Member(key, kind, name != "index_vector_dim") for name in names.split()}


declare(
    mhlo.DotGeneral,
    **_members(
        "dot_dimension_numbers",
        "dot",
        "lhs_batching_dimensions rhs_batching_dimensions"
        " lhs_contracting_dimensions rhs_contracting_dimensions",
    ),
)
_GATHER = _members(
    "dimension_numbers",
    "gather",
    "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims"
    " start_index_map index_vector_dim",
)
declare(mhlo.Gather, **_GATHER)
declare(mhlo.Gather, "mhlo.dynamic_gather", slice_sizes=fields.ShapeOperand(I64), **_GATHER)
declare(
    mhlo.Scatter,
    **_members(
        "scatter_dimension_numbers",
        "scatter",
        "update_window_dims inserted_window_dims input_batching_dims"
        " scatter_indices_batching_dims scatter_dims_to_operand_dims index_vector_dim",
    ),
)
for _sliced, _name, _keys in (
    (mhlo.Slice, "mhlo.real_dynamic_slice", "start_indices limit_indices strides"),
    (mhlo.Pad, "mhlo.dynamic_pad", "edge_padding_low edge_padding_high interior_padding"),
):
    declare(_sliced)
    declare(_sliced, _name, **dict.fromkeys(_keys.split(), fields.SHAPE_OPERAND))

_ONES = codecs.integer_list(1)
declare(
    mhlo.ReduceWindow,
    window_strides=_ONES,
    base_dilations=_ONES,
    window_dilations=_ONES,
    padding=codecs.padding(),
)
declare(
    mhlo.SelectAndScatter, window_dimensions=_ONES, window_strides=_ONES, padding=codecs.padding()
)
declare(mhlo.Sort, dimension=replace(codecs.an_integer(), default=lambda _: -1))

declare(mhlo.Fft, fft_type=codecs.enumeration("fft_type"))
declare(mhlo.TriangularSolve, transpose_a=codecs.enumeration("transpose"))
declare(
    mhlo.Rng, shape=fields.SHAPE_OPERAND, rng_distribution=codecs.enumeration("rng_distribution")
)
declare(
    mhlo.RngBitGenerator,
    rng_algorithm=codecs.enumeration("rng_algorithm"),
    shape=fields.STATIC_SHAPE,
)
declare(
    mhlo.ReducePrecision, exponent_bits=codecs.an_integer(I32), mantissa_bits=codecs.an_integer(I32)
)
