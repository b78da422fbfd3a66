"""The syntax of `tensor`, `memref` and `lmhlo`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from ...core import require
from ...dialects import lmhlo, memref, tensor
from ...dialects.bases import is_negative
from ...dialects.loops import format_loops, parse_loops
from ...sizes import Sizes
from ...types import I32, INDEX
from .. import codecs, fields
from ..attributes import expect, integers
from ..fields import ABSENT, Coded, Field, FromResults, Mixed, shaped
from ..syntax import declare
from ..tree import DYNAMIC, Name, Node

if TYPE_CHECKING:
    from ..reader import Reader
    from ..writer import Writer


class _DroppedAxes(Field):
    """MLIR's types imply which unit axes a slice drops. `sw.dropped` settles any doubt."""

    def __init__(self, sliced: Any) -> None:
        self.sliced = sliced

    def _implied(self, node: Node) -> tuple[int, ...]:
        sizes, kept = integers(node.attribute("static_sizes")), list(self.sliced(node).shape)
        dropped = []
        for axis, size in enumerate(sizes):
            if size == 1 and kept[:1] != [1]:
                dropped.append(axis)
            else:
                kept = kept[1:]
        return tuple(dropped)

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        if value != self._implied(node):
            codecs.ARRAY.write(writer, node, "sw.dropped", value)

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        stated = codecs.ARRAY.read(reader, node, "sw.dropped", operands)
        return self._implied(node) if stated is ABSENT else stated


class _TensorOffsets(Mixed):
    """MLIR refuses a static offset that is out of bounds, even in a slice of no elements."""

    def entries(self, node: Node, sizes: Sizes) -> tuple[int, ...]:
        whole: Any = node.operands[-1].type
        return tuple(
            DYNAMIC if entry < 0 or is_negative(extent - 1 - entry) else entry
            for entry, extent in zip(super().entries(node, sizes), whole.shape, strict=True)
        )


_BOX: dict[str, Any] = {key: Mixed(f"static_{key}") for key in ("offsets", "sizes", "strides")}
_TENSOR_BOX = _BOX | {"offsets": _TensorOffsets("static_offsets")}
declare(memref.Subview, segments=True, dropped=_DroppedAxes(shaped), **_BOX)
declare(tensor.ExtractSlice, segments=True, dropped=_DroppedAxes(shaped), **_TENSOR_BOX)
declare(
    tensor.InsertSlice,
    segments=True,
    dropped=_DroppedAxes(lambda node: node.operands[0].type),
    **_TENSOR_BOX,
)
declare(
    memref.ReinterpretCast,
    segments=True,
    offset=Mixed("static_offsets", many=False),
    sizes=_BOX["sizes"],
    strides=_BOX["strides"],
)
declare(tensor.Cast, shape=fields.HIDDEN_SHAPE)
declare(tensor.Empty, shape=fields.DynamicSizes())
declare(memref.Reshape, shape=fields.HIDDEN_SHAPE)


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
        lambda name, reader: codecs.dense_value(
            reader.member(name).attribute("initial_value"), reader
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
declare(
    memref.Prefetch,
    is_write=dataclasses.replace(codecs.BOOLEAN, key="isWrite"),
    locality_hint=codecs.an_integer(I32, "localityHint"),
    is_data_cache=dataclasses.replace(codecs.BOOLEAN, key="isDataCache"),
)


class _CastEntries(fields.Operands):
    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        rank = shaped(node).rank
        require(len(operands) == rank, f"the result has rank {rank}, but {key} has {len(operands)}")
        return super().read(reader, node, key, operands)


_ENTRIES = _CastEntries(many=True, are_sizes=True)
declare(lmhlo.DynamicMemRefCast, sizes=_ENTRIES, strides=_ENTRIES)
declare(
    lmhlo.StaticMemRefCast,
    sizes=fields.STATIC_SHAPE,
    strides=FromResults(lambda types: types[0].strides, is_static=True),
)
declare(
    lmhlo.Fusion,
    nests=Coded(
        lambda nests, _: list(map(format_loops, nests)),
        lambda texts, _: tuple(parse_loops(expect(text, str)) for text in expect(texts, list)),
    ),
)
