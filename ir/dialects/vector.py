"""The `vector` dialect. Memory ops work on rank-1 buffers of unit stride."""

from __future__ import annotations

from ..core import Effect, Op, Value, Values, op, require, types_of
from ..sizes import Size
from ..types import BOOL, I64, Element, Types, Vector


def vector_type(value: Value) -> Vector:
    require(isinstance(value.type, Vector), f"expected a vector, got {value.type}")
    assert isinstance(value.type, Vector)
    return value.type


def _accessed(memref: Value, lanes: int) -> Vector:
    require(memref.memref.strides == (1,), "the buffer must have rank 1 and unit stride")
    return Vector(lanes, memref.element)


def _masked(memref: Value, mask: Value, data: Value) -> Vector:
    require(mask.element is BOOL, "the mask must be a vector of i1")
    type = _accessed(memref, vector_type(mask).lanes)
    require(data.type == type, f"expected a {type}, got {data.type}")
    return type


@op("vector.broadcast")
class Broadcast(Op):
    source: Value
    lanes: int

    def infer(self) -> Vector:
        require(isinstance(self.source.type, Element), "the source must be a scalar")
        return Vector(self.lanes, self.source.element)


@op()
class Step(Op):
    """The lane numbers: 0, 1, 2 and so on."""

    name = "arith.constant"
    lanes: int

    def infer(self) -> Vector:
        return Vector(self.lanes, I64)


@op("vector.create_mask")
class CreateMask(Op):
    """True in the first `count` lanes."""

    count: Size
    lanes: int

    def infer(self) -> Vector:
        return Vector(self.lanes, BOOL)


@op("vector.shuffle")
class Shuffle(Op):
    """Picks lanes from two vectors laid end to end."""

    v1: Value
    v2: Value
    mask: tuple[int, ...]

    def infer(self) -> Vector:
        type = vector_type(self.v1)
        require(self.v2.type == type, "the operands must have one type")
        require(all(0 <= lane < 2 * type.lanes for lane in self.mask), "picks a missing lane")
        return Vector(len(self.mask), type.element)


@op("vector.extract")
class Extract(Op):
    source: Value
    lane: int

    def infer(self) -> Element:
        require(0 <= self.lane < vector_type(self.source).lanes, "picks a missing lane")
        return self.source.element


@op("vector.from_elements")
class FromElements(Op):
    elements: Values

    def infer(self) -> Vector:
        types = set(types_of(self.elements))
        require(len(types) == 1 and isinstance(types.pop(), Element), "needs scalars of one type")
        return Vector(len(self.elements), self.elements[0].element)


@op("vector.reduction")
class Reduction(Op):
    """Whether any ("or") or all ("and") lanes of a mask are true."""

    source: Value
    kind: str

    def infer(self) -> Element:
        require(vector_type(self.source).element is BOOL, "the source must be a mask")
        require(self.kind in ("or", "and"), f"cannot reduce with {self.kind}")
        return BOOL


@op("vector.load")
class Load(Effect):
    memref: Value
    position: Size
    lanes: int

    def infer(self) -> Vector:
        return _accessed(self.memref, self.lanes)


@op("vector.store")
class Store(Effect):
    value: Value
    memref: Value
    position: Size

    def infer(self) -> Types:
        type = _accessed(self.memref, vector_type(self.value).lanes)
        require(self.value.type == type, f"expected a {type}, got {self.value.type}")
        return ()


@op("vector.maskedload")
class MaskedLoad(Effect):
    memref: Value
    position: Size
    mask: Value
    pass_thru: Value

    def infer(self) -> Vector:
        return _masked(self.memref, self.mask, self.pass_thru)


@op("vector.maskedstore")
class MaskedStore(Effect):
    memref: Value
    position: Size
    mask: Value
    value: Value

    def infer(self) -> Types:
        _masked(self.memref, self.mask, self.value)
        return ()


@op("vector.gather")
class Gather(Effect):
    memref: Value
    position: Size
    offsets: Value
    mask: Value
    pass_thru: Value

    def infer(self) -> Vector:
        type = _masked(self.memref, self.mask, self.pass_thru)
        require(self.offsets.type == Vector(type.lanes, I64), "needs an i64 offset for each lane")
        return type


@op("vector.scatter")
class Scatter(Effect):
    memref: Value
    position: Size
    offsets: Value
    mask: Value
    value: Value

    def infer(self) -> Types:
        type = _masked(self.memref, self.mask, self.value)
        require(self.offsets.type == Vector(type.lanes, I64), "needs an i64 offset for each lane")
        return ()
