"""The syntax of the ops for which it does not simply follow from their fields."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import require
from ..dialects import arith, lmhlo, memref, mhlo, scf, tensor, vector
from ..types import I32, I64, INDEX, Element, Tensor, Vector
from . import fields
from .fields import ABSENT, Coded, Field, FromResults, Member, Mixed, expect, integer, shaped
from .syntax import declare
from .tree import Attribute, Literal, Name, Node, Opaque, Reference

if TYPE_CHECKING:
    from .reader import Reader
    from .writer import Writer

_STATIC_SHAPE = FromResults(lambda types: types[-1].shape, is_static=True)
_HIDDEN_SHAPE = FromResults(lambda types: types[0].shape, hides_sizes=True)
_SHAPE_OPERAND = fields.ShapeOperand()


def _dense_value(attribute: Attribute, reader: Reader) -> Any:
    require(isinstance(expect(attribute, Literal).type, Tensor), "expected a dense tensor")
    return attribute.value


# mhlo


def _declare_primitive(primitive: mhlo.Primitive, name: str, kinds: str) -> None:
    def fits(op: mhlo.Elementwise) -> bool:
        return op.primitive is primitive and op.inputs[0].element.kind in kinds

    declare(mhlo.Elementwise, name, given={"primitive": primitive}, when=fits)


for _name, _primitive in mhlo.PRIMITIVES.items():
    if _name.startswith("math."):  # That dialect has no complex numbers.
        _declare_primitive(_primitive, _name.replace("math.", "sw.complex_"), "c")
    _declare_primitive(_primitive, _name, "biufc")

declare(mhlo.Constant, value=Coded(lambda value, _: fields.dense(value), _dense_value))
for _kind in (mhlo.Iota, mhlo.BroadcastInDim, mhlo.Reshape):
    declare(_kind, shape=_STATIC_SHAPE)
    declare(_kind, _kind.name.replace(".", ".dynamic_"), shape=_SHAPE_OPERAND)


class _ComparisonType(Field):
    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        if value:
            node.attributes["compare_type"] = Opaque(writer.dialect, "comparison_type TOTALORDER")

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> bool:
        case = fields.case_of(node.attributes.get("compare_type", Opaque("", "NOTYPE")))
        kinds = {"SIGNED": "i", "UNSIGNED": "bu", "FLOAT": "fc", "TOTALORDER": "f"}
        element = reader.value(node.operands[0]).element
        require(
            case == "NOTYPE" or element.kind in kinds.get(case, ""),
            f"a {case} comparison is not defined on {element}",
        )
        return case == "TOTALORDER"


declare(
    mhlo.Compare,
    direction=fields.enumeration("comparison_direction", "comparison_direction"),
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
declare(mhlo.Gather, "mhlo.dynamic_gather", slice_sizes=_SHAPE_OPERAND, **_GATHER)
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
    declare(_sliced, _name, **dict.fromkeys(_keys.split(), _SHAPE_OPERAND))

_ONES, _SPATIAL_ONES = fields.integer_list(1), fields.integer_list(1, skip=2)
declare(
    mhlo.ReduceWindow,
    window_strides=_ONES,
    base_dilations=_ONES,
    window_dilations=_ONES,
    padding=fields.padding(),
)
declare(
    mhlo.SelectAndScatter, window_dimensions=_ONES, window_strides=_ONES, padding=fields.padding()
)
declare(mhlo.Sort, dimension=replace(fields.an_integer(), default=lambda _: -1))

# The letters of the two axes that are not spatial, in the input, the kernel and the output.
_CONVOLUTION_AXES = ("bf", "io", "bf")


def _convolution_layout(numbers: Any, writer: Writer) -> Opaque:
    def layout(k: int) -> str:
        axes = (*numbers[3 * k : 3 * k + 2], *numbers[3 * k + 2])
        labels = [*_CONVOLUTION_AXES[k], *map(str, range(len(axes) - 2))]
        return f"[{', '.join(label for _, label in sorted(zip(axes, labels, strict=True)))}]"

    return Opaque(f"{writer.dialect}.conv", f"{layout(0)}x{layout(1)}->{layout(2)}")


def _convolution_numbers(attribute: Attribute, reader: Reader) -> mhlo.ConvDimensionNumbers:
    body = expect(attribute, Opaque).body
    entries: list[Any] = []
    if body.lstrip().startswith("raw"):
        for key in mhlo.ConvDimensionNumbers._fields:
            found = fields.member(body, key)
            entries.append(found if key.endswith("s") else (*found, 0)[0])
        return mhlo.ConvDimensionNumbers(*entries)
    layouts = [re.findall(r"\w+", each) for each in re.findall(r"\[(.*?)\]", body)]
    require(len(layouts) == 3, "expected the layouts of the input, the kernel and the output")
    for layout, letters in zip(layouts, _CONVOLUTION_AXES, strict=True):
        labels = [*letters, *map(str, range(len(layout) - 2))]
        require(sorted(labels) == sorted(layout), f"a layout must hold {', '.join(labels)}")
        first, second, *spatial = map(layout.index, labels)
        entries += [first, second, tuple(spatial)]
    return mhlo.ConvDimensionNumbers(*entries)


declare(
    mhlo.Convolution,
    window_strides=_SPATIAL_ONES,
    padding=fields.padding(skip=2),
    lhs_dilation=_SPATIAL_ONES,
    rhs_dilation=_SPATIAL_ONES,
    window_reversal=fields.FLAGS,
    dimension_numbers=Coded(_convolution_layout, _convolution_numbers),
)
declare(
    mhlo.Convolution,
    "sw.dynamic.mhlo.convolution",
    dimension_numbers=Coded(_convolution_layout, _convolution_numbers),
)
declare(mhlo.Fft, fft_type=fields.enumeration("fft_type"))
declare(mhlo.TriangularSolve, transpose_a=fields.enumeration("transpose"))
declare(mhlo.Rng, shape=_SHAPE_OPERAND, rng_distribution=fields.enumeration("rng_distribution"))
declare(
    mhlo.RngBitGenerator,
    rng_algorithm=fields.enumeration("rng_algorithm"),
    shape=FromResults(lambda types: types[1].shape, hides_sizes=True),
)
declare(mhlo.Infeed, types=FromResults(lambda types: types[:-1], hides_sizes=True))
if hasattr(mhlo, "ReducePrecision"):
    declare(
        mhlo.ReducePrecision,
        exponent_bits=fields.an_integer(I32),
        mantissa_bits=fields.an_integer(I32),
    )


class _Aliases(Field):
    """The operands that a custom call updates, which are its first results."""

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.attributes["has_side_effect"] = True
        if value:
            node.attributes["output_operand_aliases"] = [
                Opaque(
                    "mhlo.output_operand_alias",
                    f"output_tuple_indices = {[k] if len(node.results) > 1 else []}, "
                    f"operand_index = {position}, operand_tuple_indices = []",
                )
                for k, position in enumerate(value)
            ]

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        aliases = expect(node.attributes.get("output_operand_aliases", []), list)
        updated = sorted(
            (
                (*fields.member(body, "output_tuple_indices"), 0)[0],
                fields.member(body, "operand_index"),
            )
            for body in (expect(each, Opaque).body for each in aliases)
        )
        leading = [result for result, _ in updated] == list(range(len(updated)))
        require(leading, "only the first results can be updated operands")
        return tuple((*operand, 0)[0] for _, operand in updated)


class _ReturnedTypes(FromResults):
    """The results of a custom call, less its updated operands."""

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        updated = expect(node.attributes.get("output_operand_aliases", []), list)
        return super().read(reader, node, key, operands)[len(updated) :]


def _target_name(attribute: Attribute, reader: Reader) -> str:
    return str(attribute.name if isinstance(attribute, Reference) else expect(attribute, str))


declare(
    mhlo.CustomCall,
    call_target_name=Coded(lambda name, _: name, _target_name),
    types=_ReturnedTypes(tuple, hides_sizes=True),
    updated=_Aliases(),
    backend_config=Coded(
        lambda config, _: config or ABSENT, lambda found, _: found if isinstance(found, str) else ""
    ),
)


class _UfuncTypes(FromResults):
    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        types = super().read(reader, node, key, operands)
        return types[:-1] if node.attributes.get("sw.reports_invalid") else types


declare(mhlo.Ufunc, types=_UfuncTypes(tuple, hides_sizes=True))

# tensor and memref


class _DroppedAxes(Field):
    """MLIR leaves it to the types which unit axes a slice drops, so `sw.dropped` settles a doubt."""

    def __init__(self, sliced: Any) -> None:
        self.sliced = sliced

    def _implied(self, node: Node) -> tuple[int, ...]:
        sizes, kept = fields.integers(node.attribute("static_sizes")), list(self.sliced(node).shape)
        dropped = []
        for axis, size in enumerate(sizes):
            if size == 1 and kept[:1] != [1]:
                dropped.append(axis)
            else:
                kept = kept[1:]
        return tuple(dropped)

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        if value != self._implied(node):
            fields.ARRAY.write(writer, node, "sw.dropped", value)

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        stated = fields.ARRAY.read(reader, node, "sw.dropped", operands)
        return self._implied(node) if stated is ABSENT else stated


_BOX: dict[str, Any] = {key: Mixed(f"static_{key}") for key in ("offsets", "sizes", "strides")}
for _slice in (tensor.ExtractSlice, memref.Subview):
    declare(_slice, segments=True, dropped=_DroppedAxes(shaped), **_BOX)
declare(
    tensor.InsertSlice,
    segments=True,
    dropped=_DroppedAxes(lambda node: node.operands[0].type),
    **_BOX,
)
declare(
    memref.ReinterpretCast,
    segments=True,
    offset=Mixed("static_offsets", many=False),
    sizes=_BOX["sizes"],
    strides=_BOX["strides"],
)
declare(tensor.Cast, shape=_HIDDEN_SHAPE)
declare(tensor.Empty, shape=fields.DynamicSizes())
declare(memref.Reshape, shape=_HIDDEN_SHAPE)


class _AllocatedSizes(fields.DynamicSizes):
    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        super().write(writer, node, key, value)
        node.groups.append([])  # The operands of the layout, which has none.


for _allocation in (memref.Alloc, memref.Alloca):
    declare(_allocation, segments=True, shape=_AllocatedSizes())
declare(
    memref.GetGlobal,
    value=Coded(
        lambda array, writer: writer.new_global(array),
        lambda name, reader: _dense_value(
            reader.global_named(name).attribute("initial_value"), reader
        ),
        key="name",
    ),
)


def _holds_indices(position: int) -> Any:
    return lambda node: any(
        getattr(each.type, "element", None) is INDEX for each in node.operands[position:][:1]
    )


declare(memref.LoadSize, matches=_holds_indices(0))
declare(memref.Load)
declare(memref.StoreSize, matches=_holds_indices(1))
declare(memref.Store)

# lmhlo


class _CastEntries(fields.Operands):
    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        rank = shaped(node).rank
        require(len(operands) == rank, f"the result has rank {rank}, but {key} has {len(operands)}")
        return super().read(reader, node, key, operands)


_ENTRIES = _CastEntries(many=True, are_sizes=True)
declare(lmhlo.DynamicMemRefCast, sizes=_ENTRIES, strides=_ENTRIES)
declare(
    lmhlo.StaticMemRefCast,
    sizes=_STATIC_SHAPE,
    strides=FromResults(lambda types: types[0].strides, is_static=True),
)

# arith, scf and vector

for _name in (*arith.SIGNATURES, *arith.CASTS):
    declare(
        arith.Cast if _name in arith.CASTS else arith.Apply,
        _name,
        given={"opcode": _name},
        when=lambda op, opcode=_name: op.opcode == opcode,
    )


def _predicate(cases: tuple[str, ...]) -> Coded:
    def decode(attribute: Attribute, reader: Reader) -> str:
        require(0 <= integer(attribute) < len(cases), "is not a known predicate")
        return cases[integer(attribute)]

    return Coded(lambda case, _: fields.number(cases.index(case)), decode)


declare(arith.CmpI, predicate=_predicate(arith.INTEGER_PREDICATES))
declare(arith.CmpF, predicate=_predicate(arith.FLOAT_PREDICATES))
declare(arith.ToIndex, matches=lambda node: node.signature.results == (INDEX,))
declare(arith.FromIndex)


class _Splat(Field):
    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        type: Any = node.result_type
        shape = (type.lanes,) if isinstance(type, Vector) else ()
        node.attributes[key] = Literal(np.broadcast_to(value, shape), type)

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        literal = expect(node.attribute(key), Literal)
        require(isinstance(literal.type, Element | Vector), "gives a scalar or a vector")
        first = literal.value.flat[0]
        is_splat = literal.value.tobytes() == first.tobytes() * literal.value.size
        require(is_splat, "every lane must have the same value")
        return first


class _LaneNumbers(FromResults):
    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.attributes["value"] = Literal(np.arange(value), Vector(value, I64))


def _counts_lanes(node: Node) -> bool:
    value = expect(node.attribute("value"), Literal)
    is_vector = isinstance(value.type, Vector) and value.type.element is I64
    return is_vector and value.value.tolist() == list(range(max(value.value.size, 2)))


declare(vector.Step, matches=_counts_lanes, lanes=_LaneNumbers(lambda types: types[0].lanes))
declare(arith.Constant, value=_Splat())
declare(
    vector.Extract,
    lane=Coded(
        lambda lane, writer: fields.ARRAY.encode((lane,), writer),
        lambda found, _: (*fields.integers(found), -1)[0],
        key="static_position",
    ),
)
declare(
    vector.Reduction,
    kind=Coded(lambda kind, _: Opaque("vector.kind", kind), lambda found, _: fields.case_of(found)),
)


class _IterationCount(Field):
    """The bounds and the step of a loop that counts from 0."""

    def count(self, node: Node) -> int:
        return 3

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.groups += [*([writer.index(size)] for size in (0, value, 1)), []]

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        lower, upper, step = map(reader.size, operands)
        require((lower, step) == (0, 1), "must count from 0 in steps of 1")
        return upper


declare(scf.Parallel, segments=True, count=_IterationCount())
