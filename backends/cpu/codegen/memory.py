"""LLVM for buffers, their views, and loads and stores."""

from ....ir.core import Value
from ....ir.dialects import lmhlo, memref, vector
from ....ir.sizes import Size, Sizes, dot, product, static
from ....ir.types import Type
from ..entry.failures import OUT_OF_MEMORY
from ..llvm import NULL, Ref, i32, i64
from ..numpy_api import data_address
from .arith import suffix
from .descriptors import Place, llvm_type
from .emitter import Emitter, emit


def _view(emitter: Emitter, source: Value, offset: Size) -> Place:
    return emitter.places[source]._replace(offset=emitter.size(offset))


def address(emitter: Emitter, buffer: Value, index: Sizes | None = None) -> Ref:
    """The address of an element of a view, or of its first."""
    code, type, place = emitter.code, buffer.memref, emitter.places[buffer]
    offset = i64(type.offset) if isinstance(type.offset, int) else place.offset
    first = code.offset(place.aligned, _unit(buffer), offset)
    position = dot(index, type.strides) if index else 0
    return code.offset(first, _unit(buffer), emitter.size(position))


def _unit(buffer: Value) -> str:
    """The type of what a view's offset and strides count."""
    return "i8" if buffer.memref.is_packed else llvm_type(buffer.element)


def _alignment(buffer: Value) -> int:
    return 1 if buffer.memref.is_packed else buffer.element.dtype.itemsize


@emit.register
def _(op: memref.Alloc, emitter: Emitter) -> Place:
    code = emitter.code
    fixed = op.element.dtype.itemsize * product(n for n in op.shape if isinstance(n, int))
    size = i64(min(static(fixed), 2**63 - 1))
    for extent in op.shape:
        if not isinstance(extent, int):
            size = code.call("i64", "sw_multiply_sizes", size, emitter.size(extent))
    data = code.call("ptr", "sw_allocate", emitter.heap, size)
    emitter.require(code.compare("ne", data, NULL), i32(OUT_OF_MEMORY))
    return Place(data, data, i64(0))


@emit.register
def _(op: memref.Alloca, emitter: Emitter) -> Place:
    data = emitter.code.alloca(f"[{product(op.shape)} x {llvm_type(op.element)}]", align=64)
    return Place(NULL, data, i64(0))


@emit.register
def _(op: memref.Dealloc, emitter: Emitter) -> None:
    emitter.code.call("void", "sw_release", emitter.heap, emitter.places[op.memref].allocated)


@emit.register
def _(op: memref.GetGlobal, emitter: Emitter) -> Place:
    unit = emitter.unit
    data = unit.module.imported(unit.fresh_name("constant"), data_address, op.value)
    return Place(NULL, data, i64(0))


@emit.register
def _(op: memref.Subview, emitter: Emitter) -> Place:
    return _view(emitter, op.source, op.result.memref.offset)


@emit.register
def _(op: lmhlo.MemRefCast, emitter: Emitter) -> Place:
    return emitter.places[op.source]


@emit.register
def _(op: memref.ReinterpretCast, emitter: Emitter) -> Place:
    return _view(emitter, op.source, op.offset)


@emit.register
def _(op: memref.Cast, emitter: Emitter) -> Ref:
    return emitter[op.source]


@emit.register
def _(op: lmhlo.FlatView, emitter: Emitter) -> Place:
    first, cast = address(emitter, op.source), op.source.producer
    if isinstance(cast, memref.ReinterpretCast) and isinstance(
        cast.source.producer, lmhlo.FlatView
    ):
        # It is for the lanes of one vector. If LLVM saw through it, each would take a register.
        first = emitter.code.value("ptr", f'call ptr asm "", "=r,0"({first}) memory(none)')
    return Place(NULL, first, i64(0))


def _load(emitter: Emitter, type: Type, buffer: Value, index: Sizes) -> Ref:
    alignment = min(type.element.dtype.itemsize, _alignment(buffer))
    return emitter.code.load(llvm_type(type), address(emitter, buffer, index), alignment)


def _store(emitter: Emitter, value: Ref, buffer: Value, index: Sizes) -> None:
    emitter.code.store(value, address(emitter, buffer, index), _alignment(buffer))


@emit.register(memref.Load)
@emit.register(memref.LoadSize)
def _(op: memref.Load | memref.LoadSize, emitter: Emitter) -> Ref:
    return _load(emitter, op.result.type, op.memref, op.index)


@emit.register
def _(op: memref.Prefetch, emitter: Emitter) -> None:
    hints = (i32(int(hint)) for hint in (op.is_write, op.locality_hint, op.is_data_cache))
    emitter.code.call("void", "llvm.prefetch.p0", address(emitter, op.memref, op.index), *hints)


@emit.register
def _(op: memref.Store, emitter: Emitter) -> None:
    _store(emitter, emitter[op.value], op.memref, op.index)


@emit.register
def _(op: memref.StoreSize, emitter: Emitter) -> None:
    _store(emitter, emitter.size(op.size), op.memref, op.index)


@emit.register
def _(op: vector.Load, emitter: Emitter) -> Ref:
    return _load(emitter, op.result.type, op.memref, (op.position,))


@emit.register
def _(op: vector.Store, emitter: Emitter) -> None:
    _store(emitter, emitter[op.value], op.memref, (op.position,))


def _pointers(
    emitter: Emitter, buffer: Value, position: Size, offsets: Value | None
) -> tuple[Ref, str]:
    """One pointer, or one for each offset, and how an intrinsic's name spells that."""
    first = address(emitter, buffer, (position,))
    if offsets is None:
        return first, "p0"
    lanes = vector.vector_type(offsets).lanes
    instruction = f"getelementptr {_unit(buffer)}, {first}, {emitter[offsets]}"
    return emitter.code.value(f"<{lanes} x ptr>", instruction), f"v{lanes}p0"


@emit.register(vector.MaskedLoad)
@emit.register(vector.Gather)
def _(op: vector.MaskedLoad | vector.Gather, emitter: Emitter) -> Ref:
    kind, offsets = ("gather", op.offsets) if isinstance(op, vector.Gather) else ("load", None)
    pointers, mangled = _pointers(emitter, op.memref, op.position, offsets)
    name = f"llvm.masked.{kind}.{suffix(op.result.type)}.{mangled}"
    operands = (
        pointers,
        i32(_alignment(op.memref)),
        emitter[op.mask],
        emitter[op.pass_thru],
    )
    return emitter.code.call(llvm_type(op.result.type), name, *operands)


@emit.register(vector.MaskedStore)
@emit.register(vector.Scatter)
def _(op: vector.MaskedStore | vector.Scatter, emitter: Emitter) -> None:
    kind, offsets = ("scatter", op.offsets) if isinstance(op, vector.Scatter) else ("store", None)
    pointers, mangled = _pointers(emitter, op.memref, op.position, offsets)
    name = f"llvm.masked.{kind}.{suffix(op.value.type)}.{mangled}"
    alignment = i32(_alignment(op.memref))
    emitter.code.call("void", name, emitter[op.value], pointers, alignment, emitter[op.mask])
