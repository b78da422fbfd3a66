"""Make one pass down a matrix's rows of the kernels that sum along it, sum down it or update it.

Such kernels wait for memory, so `(A @ x) @ A` takes half the time if each block of rows serves both
products while it is in the cache. A lone sum along rows gains from reading several at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, Values
from ...ir.dialects import lmhlo, memref, mhlo
from ...ir.dialects.bases import Pointwise, View
from ...ir.sizes import Size, Sizes, Symbol, dot, estimate, product, slope
from ...ir.support.records import entity
from ..analysis.buffers import buffer_under, elements_shown, repeats_no_element, touched_by
from ..analysis.combiners import is_real_sum
from ..analysis.costs import cost
from ..analysis.indexing import Read, reads, reduced_index

# With fewer columns, vectors had better run down them. With fewer rows, they cannot be shared out.
SHORTEST_TRAVERSED_SIDE = 32
SMALLEST_TRAVERSAL = 2**14
# Even a few rows gain from being summed side by side, if they are too short to need a thread each.
FEWEST_LONG_ROWS, LONG_ROWS = 8, range(128, 2**13)
# Each task keeps a total for every column.
MOST_SUMMED_COLUMNS = 2**15
# A heavier kernel does not wait for memory, and its code is repeated for each row of a group.
HEAVIEST_TRAVERSED_ELEMENT = 12
MOST_TRAVERSED_KERNELS = 6

_ROW, _COLUMN = Symbol("row"), Symbol("column")


class _Access(NamedTuple):
    """`is_inner` if it is made for each row and column, rather than for each of a vector."""

    view: Value
    position: Size
    is_inner: bool
    writes: bool = False

    @property
    def buffer(self) -> Value:
        return buffer_under(self.view)


@entity
class _Stage:
    """A kernel as a part of a traversal, with its results at `index`. A vector has no `columns`."""

    kernel: lmhlo.Fusion
    index: Sizes
    rows: Size
    columns: Size | None
    accesses: list[_Access]

    @property
    def gives_columns(self) -> bool:
        return self.index == (_COLUMN,)

    @property
    def matrices(self) -> set[Value]:
        return {each.buffer for each in self.accesses if _is_of_a_matrix(each)}

    def is_late(self, access: _Access) -> bool:
        """Whether an access waits until all the rows have been summed."""
        return self.gives_columns and not access.is_inner


def merge_traversals(function: Function) -> None:
    """Changes the function in place."""
    if any(len(op.inputs[0].shape) == 2 for op in function.find(mhlo.Reduce)):
        _merge_within(function.body)


def _merge_within(block: Block) -> None:
    pending, block.ops = block.ops[::-1], []
    while pending:
        op = pending.pop()
        stage = _as_stage(op)
        if stage and stage.columns is not None and (found := _gathered(stage, pending)):
            stages, others = found
            del pending[len(pending) - len(stages) - len(others.before) - len(others.after) + 1 :]
            pending += reversed([*others.before, _joined(stages), *others.after])
            continue
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _merge_within(region)
        block.ops.append(op)


def _as_stage(op: Op) -> _Stage | None:
    if not isinstance(op, lmhlo.Fusion) or op.results or op.reach or op.nests or not op.outputs:
        return None
    sums, shape = [x for x in op.body.ops if isinstance(x, mhlo.Reduce)], op.outputs[0].shape
    if len(shape) > 2 or not _may_move(op) or any(x.memref.is_packed for x, _ in touched_by(op)):
        return None
    if not sums:
        index, columns = (_ROW, _COLUMN)[: len(shape)], shape[1] if shape[1:] else None
        return _stage(op, index, shape[0], columns)
    if len(shape) > 1 or len((first := sums[0]).dimensions) != 1:
        return None
    terms = first.inputs[0].shape[first.dimensions[0]]
    return _stage(op, (_ROW,), shape[0], terms) or _stage(op, (_COLUMN,), terms, shape[0])


def _stage(kernel: lmhlo.Fusion, index: Sizes, rows: Size, columns: Size | None) -> _Stage | None:
    """The kernel as a stage, if its vectors would run along memory and its elements are light."""
    if columns is not None and not _is_worth_traversing(rows, columns, index):
        return None
    views, is_matrix = dict(zip(kernel.body.arguments, kernel.inputs, strict=True)), len(index) > 1
    accesses = [_access(view, index, is_matrix, writes=True) for view in kernel.outputs]
    pending = [(Read(result, index), is_matrix) for result in kernel.body.results]
    seen, weight = set(pending), 0
    while pending:
        (value, at), is_inner = pending.pop()
        if (op := value.producer) is None:
            accesses += [_access(views[value], at, is_inner)] if value.shape else []
            continue
        if isinstance(op, mhlo.Reduce):
            across, extent = (_ROW, rows) if index == (_COLUMN,) else (_COLUMN, columns)
            fits = len(op.dimensions) == 1 and op.inputs[0].shape[op.dimensions[0]] == extent
            if is_inner or at != index or not (fits and is_real_sum(op)):
                return None
            found = [(Read(x, reduced_index(op, at, (across,))), True) for x in op.inputs]
        elif (read := reads(op, at)) is not None:
            found = [(each, is_inner) for each in read]
            weight += cost(op) if is_inner and _COLUMN in at else 0
        else:
            return None
        pending += (each for each in dict.fromkeys(found) if each not in seen)
        seen.update(found)
    stage = _Stage(kernel, index, rows, columns, accesses)
    is_along = all(slope(x.position, _COLUMN) in (0, 1) for x in accesses if x.is_inner)
    is_plain = all(map(repeats_no_element, kernel.outputs)) and weight <= HEAVIEST_TRAVERSED_ELEMENT
    return stage if is_along and is_plain and (columns is None or stage.matrices) else None


def _is_worth_traversing(rows: Size, columns: Size, index: Sizes) -> bool:
    height, width = estimate(rows), estimate(columns)
    if index == (_ROW,) and height >= FEWEST_LONG_ROWS and width in LONG_ROWS:
        return True
    is_large = (
        min(height, width) >= SHORTEST_TRAVERSED_SIDE and height * width >= SMALLEST_TRAVERSAL
    )
    return is_large and (index != (_COLUMN,) or width <= MOST_SUMMED_COLUMNS)


def _access(view: Value, at: Sizes, is_inner: bool, writes: bool = False) -> _Access:
    return _Access(view, view.memref.offset + dot(at, view.memref.strides), is_inner, writes)


def _is_of_a_matrix(access: _Access) -> bool:
    return access.is_inner and 0 not in (slope(access.position, i) for i in (_ROW, _COLUMN))


class _Others(NamedTuple):
    """The ops between the stages of a traversal, which move to before it or to after it."""

    before: tuple[Op, ...] = ()
    after: tuple[Op, ...] = ()


def _gathered(first: _Stage, pending: list[Op]) -> tuple[list[_Stage], _Others] | None:
    """The stages that follow the first, up to the last that shares a matrix with an earlier one."""
    stages, others = [first], _Others()
    best = ([first], others) if first.index == (_ROW,) else None
    for op in reversed(pending):
        if len(stages) == MOST_TRAVERSED_KERNELS or not _may_move(op):
            break
        stage, kernels = _as_stage(op), [each.kernel for each in stages]
        can_rise = not _depends(op, others.after)
        joins = stage and can_rise and _can_join(stages, stage)
        if stage and joins and any(stage.matrices & each.matrices for each in stages):
            stages.append(stage)
            sums = (each.columns is not None and len(each.index) == 1 for each in stages)
            best = (list(stages), others) if any(sums) else best
        elif can_rise and not _depends(op, kernels) and not isinstance(op, memref.Dealloc):
            others = others._replace(before=(*others.before, op))
        elif stage and joins and stage.columns is None:
            stages.append(stage)
        else:
            others = others._replace(after=(*others.after, op))
    return best


def _may_move(op: Op) -> bool:
    """Nothing passes an op that can fail or be seen, or hold one more matrix for the sake of it."""
    if isinstance(op, lmhlo.Fusion):
        kinds = Pointwise | View | mhlo.Iota | mhlo.Reduce
        return all(isinstance(each, kinds) for each in op.body.ops)
    if isinstance(op, memref.Alloc):
        return len(op.shape) < 2 or estimate(product(op.shape)) < SMALLEST_TRAVERSAL
    is_access = isinstance(op, lmhlo.Load | lmhlo.Store | memref.Dealloc)
    return is_access or not (op.has_effects or op.regions or op.defined_symbols)


def _depends(op: Op, earlier: Iterable[Op]) -> bool:
    own = [(buffer_under(view), writes) for view, writes in touched_by(op)]
    return any(
        not set(each.results).isdisjoint(op.operands)
        or any(
            buffer_under(view) is buffer and (writes or also_writes)
            for view, also_writes in touched_by(each)
            for buffer, writes in own
        )
        for each in earlier
    )


def _can_join(stages: list[_Stage], later: _Stage) -> bool:
    """Whether each element that two stages share, and one writes, belongs to one row."""
    if later.rows != stages[0].rows or later.columns not in (None, stages[0].columns):
        return False
    for stage in stages:
        for old, new in _conflicts(stage, later):
            if later.is_late(new) and not (old.writes or stage.is_late(old)):
                continue
            if stage.is_late(old) or later.is_late(new) or old.position != new.position:
                return False
            if old.writes and _spread_axes(old.view, new.view) is None:
                return False
    return True


def _conflicts(earlier: _Stage, later: _Stage) -> Iterator[tuple[_Access, _Access]]:
    for old in earlier.accesses:
        for new in later.accesses:
            if old.buffer is new.buffer and (old.writes or new.writes):
                yield old, new


def _spread_axes(written: Value, view: Value) -> tuple[int, ...] | None:
    """The axes of a view along which it shows those of a written one, if it shows nothing else."""
    source, target = (
        list(zip(each.shape, each.memref.strides, strict=True)) for each in (written, view)
    )
    moving = [axis for axis in target if axis[0] != 1 and axis[1] != 0]
    is_same = len(moving) == len(set(source)) == len(source) and set(moving) == set(source)
    if not is_same or written.memref.offset != view.memref.offset:
        return None
    return tuple(map(target.index, source))


def _phases(stages: list[_Stage]) -> Iterator[int]:
    """A stage starts a phase if its inner loop needs what the present one gives for a whole row."""
    phase, first = 0, 0
    for k, stage in enumerate(stages):
        shared = (pair for earlier in stages[first:k] for pair in _conflicts(earlier, stage))
        if any(old.writes and not old.is_inner and new.is_inner for old, new in shared):
            phase, first = phase + 1, k
        yield phase


def _joined(stages: list[_Stage]) -> lmhlo.Fusion:
    """One kernel, in which each stage takes what earlier ones store straight from them."""
    build, inputs = Builder(Block()), list[Value]()
    arguments: dict[object, Value] = {}
    stored: dict[Value, tuple[Value, Value]] = {}

    def contents(view: Value, like: Value) -> Value:
        if view.shape and buffer_under(view) in stored:
            written, value = stored[buffer_under(view)]
            if axes := _spread_axes(written, view):
                return build(mhlo.BroadcastInDim(value, like.shape, axes))
        if (key := (elements_shown(view), like.type)) not in arguments:
            arguments[key] = Value(like.type)
            build.block.arguments += (arguments[key],)
            inputs.append(view)
        return arguments[key]

    outputs: Values = ()
    values, phases, column_totals = list[Value](), list[int](), list[int]()
    for stage, phase in zip(stages, _phases(stages), strict=True):
        kernel = stage.kernel
        results = build.inline(kernel.body, [*map(contents, kernel.inputs, kernel.body.arguments)])
        for view, result in zip(kernel.outputs, results, strict=True):
            column_totals += [len(values)] * stage.gives_columns
            values.append(build(mhlo.COPY(result)))
            phases.append(phase)
            stored[buffer_under(view)] = view, values[-1]
        outputs += kernel.outputs
    rows, columns = stages[0].rows, stages[0].columns or 0
    traversal = lmhlo.Traversal(tuple(values), rows, columns, tuple(phases), tuple(column_totals))
    build.block.results = build.emit(traversal)
    merged = lmhlo.Fusion(tuple(inputs), outputs, build.block)
    merged.location = stages[0].kernel.location
    return merged
