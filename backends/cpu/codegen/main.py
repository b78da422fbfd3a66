"""A function of loops over memrefs becomes LLVM's `main`."""

from __future__ import annotations

from ....ir.core import Function, types_of
from ....ir.dialects import scf
from ....ir.target import Target
from ....ir.types import MemRef
from ..llvm import Code
from . import arith, control, memory  # noqa: F401  (they register rules)
from .descriptors import llvm_type
from .emitter import Emitter, Unit, emit
from .exits import emit_leaving

# LLVM takes more than linear time in the length of a function.
MOST_LOOPS_IN_MAIN = 48

emit.has_more_in(__package__, "calls", "host", "lapack", "orderings", "draws")


def emit_main(
    function: Function, target: Target, fastmath: bool = False, has_python: bool = True
) -> Unit:
    """Define `i32 main(context, arguments..., pointers to the results...)`."""
    unit = Unit(fastmath=fastmath, has_python=has_python, has_multiply_add=target.has_multiply_add)
    body = function.body
    types = [*map(llvm_type, types_of(body.arguments)), *("ptr" for _ in body.results)]
    code = Code(unit.module, "main", "i32", ["ptr", *types], attributes="noinline")
    is_long = len(function.find(scf.For)) > MOST_LOOPS_IN_MAIN
    emitter, count = Emitter(unit, code, outlines_loops=is_long), len(body.arguments)
    results = emitter.block(body, code.parameters[1 : 1 + count])
    for value, result, slot in zip(
        body.results, results, code.parameters[1 + count :], strict=True
    ):
        if isinstance(value.type, MemRef):
            code.call("void", "sw_keep", emitter.places[value].allocated)
        code.store(result, slot)
    if emitter.exit_sizes:
        emit_leaving(emitter)
    emitter.finish()
    unit.result_types = [llvm_type(value.type) for value in body.results]
    return unit
