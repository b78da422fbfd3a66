"""LLVM for calls to NumPy's own sorts and partitions."""

import numpy as np

from ....ir.core import Value
from ....ir.dialects import calls
from ....ir.sizes import Sizes
from .. import numpy_api as api
from ..entry.failures import OUT_OF_MEMORY, PYTHON_EXCEPTION
from ..llvm import NULL, Ref, i32, i64
from .emitter import Emitter, emit
from .memory import address

_LAST_AXIS, _INTROSELECT = i32(-1), i32(0)


@emit.register
def _sort_row(op: calls.SortRow, emitter: Emitter) -> None:
    code, length = emitter.code, emitter.size(op.length)
    choice = op.dtype, len(op.buffers) > 1, op.is_stable
    name = f"{op.callee}.{op.dtype}.{'stable' if op.is_stable else 'default'}"
    function = emitter.unit.module.imported(name, api.sort_function, *choice)
    rows = [address(emitter, x, (start,)) for x, start in zip(op.buffers, op.starts, strict=True)]
    with code.when(code.compare("sgt", length, i64(1))):
        status = code.call_pointer("i32", function, *rows, length, NULL)
        emitter.require(code.compare("sge", status, i32(0)), i32(OUT_OF_MEMORY))


@emit.register
def _partition_rows(op: calls.PartitionRows, emitter: Emitter) -> None:
    """NumPy keeps its functions for one row to itself, so the buffers are lent as ndarrays."""
    code, (elements, kth, *indices) = emitter.code, op.buffers
    code.call("void", "sw_retake_gil", emitter.context)
    rows = _lent(emitter, elements, op.dtype, (op.rows, op.length))
    positions = _lent(emitter, kth, "int64", kth.shape)
    slot = api.ARGPARTITION if indices else api.PARTITION
    function = emitter.unit.module.imported(op.callee, api.api_function, slot)
    arguments = rows, positions, _LAST_AXIS, _INTROSELECT
    are_made = code.binary("and", *(code.compare("ne", x, NULL) for x in (rows, positions)))
    with code.when(are_made):
        made = code.call_pointer("ptr" if indices else "i32", function, *arguments)
        if indices:
            with code.when(code.compare("ne", made, NULL)):
                target, source = (
                    address(emitter, indices[0]),
                    code.field("ptr", made, api.ARRAY_DATA),
                )
                size = emitter.size(8 * op.rows * op.length)
                code.call("void", "llvm.memcpy.p0.p0.i64", target, source, size, Ref("i1", "false"))
                code.call("void", "Py_DecRef", made)
    for array in (rows, positions):
        code.call("void", "Py_DecRef", array)
    raised = code.call("ptr", "PyErr_Occurred")
    emitter.require(code.compare("eq", raised, NULL), i32(PYTHON_EXCEPTION))


def _lent(emitter: Emitter, buffer: Value, dtype: str, shape: Sizes) -> Ref:
    """A new ndarray on a dense buffer, or null."""
    code, described = emitter.code, emitter.unit.known(np.dtype(dtype))
    layout = i32(len(shape)), code.array(list(map(emitter.size, shape))), NULL
    data, flags = address(emitter, buffer), i32(api.WRITEABLE)
    return code.call("ptr", "sw_new_array", described, *layout, data, flags)
