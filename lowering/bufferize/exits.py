"""Bufferization of exits, whose arrays must stay as they are for as long as they are armed."""

from ...ir.dialects import mhlo
from .scope import Scope, bufferize_op


@bufferize_op.register
def _(op: mhlo.ArmExit, scope: Scope) -> None:
    scope.arm(op)


@bufferize_op.register
def _(op: mhlo.DisarmExit, scope: Scope) -> None:
    scope.armed = None
    scope.build.emit(mhlo.DisarmExit((), op.polls))
