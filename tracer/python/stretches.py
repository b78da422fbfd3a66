"""Consecutive statements of a function, interpreted apart from the rest of it."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from types import CellType
from typing import cast

from ...ir.core import Location
from ...ir.sizes import Symbol
from ..arrays.values import TracedNumber
from ..capture.kinds import Missing
from ..capture.namespaces import Cells, globals_of
from ..capture.world import current_world
from ..context import current_trace
from ..places import Place
from ..syntax.definitions import Definition
from ..syntax.scopes import Names, bound_in
from .calls import captured
from .either import usable
from .frames import RESULT, Frame, Jump, run_body
from .scalars import as_value, equals
from .unseen import empty_other_options, empty_where


class Stretch:
    """The code of a region: a function of the `inputs`, then of a tuple of the `shared` cells.

    It returns a tuple of the `outputs`, the result of a `return`, and a `Jump`. An input that is
    unbound is `Missing.NAME`, and so is an output that has been left as it was. The loops
    around it assign the `changing` variables.
    """

    # Whether a handler around it needs what it has assigned, if it raises.
    is_caught = False
    # Whether that goes for Ctrl-C too.
    stops_interrupts = True
    # Whether it is the rest of a loop that an exit has left.
    is_rest = False

    def __init__(
        self,
        definition: Definition,
        body: Sequence[ast.stmt],
        namespace: dict[str, object],
        changing: Names,
    ) -> None:
        self.body, self.namespace, self._changing = list(body), namespace, changing
        self.location = Location(definition.code.co_filename, body[0].lineno)
        self.__name__ = f"{definition.name}_line_{body[0].lineno}"
        live = definition.live
        around, self.bound = live.around[body[-1]], bound_in(*body)
        self._kept: Names = live.after[body[-1]]
        wanted = self._kept | around.on_break | around.on_continue | around.always
        self._always = around.always | definition.always_live
        read = live.exposed_in(body)
        self.inputs = sorted(read & definition.locals)
        self.outputs = sorted(self.bound & wanted & definition.locals)
        used = self.bound.union(*map(definition.reads, body))
        self.shared = sorted(definition.cells & used)
        self.definition = copy.copy(definition)
        self.definition.locals, self.definition.is_generator = definition.locals & used, False

    def raising(self, error: BaseException) -> tuple[object, ...]:
        """The result that has its caller raise an error, in place of the call's own frame."""
        return *(Missing.NAME for _ in self.outputs), error, Jump.RAISE

    def interpret(self, args: Sequence[object]) -> tuple[object, ...]:
        places = [Place.argument(k, name) for k, name in enumerate((*self.inputs, ".cells"))]
        given = {name: captured(args[k], places[k]) for k, name in enumerate(self.inputs)}
        for name, value in given.items():
            if (
                name in self._changing
                and type(value) is TracedNumber
                and type(value.held) is Symbol
            ):
                current_trace().facts.counters.add(value.held)
        cells = Cells(self.shared, cast(Sequence[CellType], self.shared and args[-1]), places[-1])
        frame = Frame(self.definition, given, cells, globals_of(current_world(), self.namespace))
        frame.loop_depth = 1  # The driver may be within a loop.
        frame.stretch, frame.catching = self, self.is_caught
        frame.catches_interrupts = self.is_caught and self.stops_interrupts
        run_body(frame, self.body, self._kept)
        values = [usable(frame.variables.get(x, Missing.NAME), f"`{x}`") for x in self.outputs]
        result = usable(frame.variables.get(RESULT))
        if type(frame.jump) is not int:
            still_read = [frame.variables.get(name) for name in self._always]
            has_returned = as_value(equals(frame.jump, Jump.RETURN.value))
            empty_where(has_returned, values, (result, still_read))
        empty_other_options(result, values)
        return *values, result, frame.jump
