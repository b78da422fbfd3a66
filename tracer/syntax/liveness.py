"""The variables that may yet be read, from the start and from the end of each statement."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .scopes import NO_NAMES, Loop, Names, blocks_of, bound_in, walrus_targets


class Continuations(NamedTuple):
    """What is live after a `break`, after a `continue`, and at any point, as for a handler."""

    on_break: Names = NO_NAMES
    on_continue: Names = NO_NAMES
    always: Names = NO_NAMES


class Liveness:
    """`reads` gives the names that a simple statement or an expression reads."""

    def __init__(self, reads: Callable[[ast.AST], Names]) -> None:
        self.before: dict[ast.stmt, Names] = {}
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        self.around: dict[ast.stmt, Continuations] = {}
        self._reads = reads
        self._uses: dict[ast.AST, tuple[Names, Names]] = {}
        self._exposed: dict[ast.stmt, Names] = {}
        self._is_recording = True

    def analyze(self, block: Sequence[ast.stmt], live: Names, around: Continuations) -> Names:
        """What is live before a block, given what is live after it."""
        for statement in reversed(block):
            after, live = live, self._before(statement, live, around) | around.always
            if self._is_recording:
                self.before[statement], self.after[statement] = live, after
                self.around[statement] = around
        return live

    def exposed_in(self, block: Sequence[ast.stmt]) -> Names:
        """What a block may read before it has assigned it."""
        was_recording, self._is_recording = self._is_recording, False
        names = self.analyze(block, NO_NAMES, Continuations())
        self._is_recording = was_recording
        return names

    def exposed(self, statement: ast.stmt) -> Names:
        """What a statement may read before it has assigned it."""
        if statement not in self._exposed:
            was_recording, self._is_recording = self._is_recording, False
            self._exposed[statement] = self._exposed_by(statement)
            self._is_recording = was_recording
        return self._exposed[statement]

    def _exposed_by(self, node: ast.stmt) -> Names:
        if not isinstance(node, Loop):
            return self._before(node, NO_NAMES, Continuations())
        done = self.analyze(node.orelse, NO_NAMES, Continuations())
        return self._entered(node) | self._repeated(node) | done

    def _entered(self, node: Loop) -> Names:
        return NO_NAMES if isinstance(node, ast.While) else self._through(node.iter, NO_NAMES)

    def _repeated(self, node: Loop) -> Names:
        """What one iteration may read of those before it."""
        head = node.test if isinstance(node, ast.While) else node.target
        return self._through(head, self.exposed_in(node.body))

    def _before(self, node: ast.stmt, after: Names, around: Continuations) -> Names:
        match node:
            case ast.Break():
                return around.on_break
            case ast.Continue():
                return around.on_continue
            case ast.Return() | ast.Raise():
                return self._through(node, NO_NAMES)
            case ast.If(test=test, body=body, orelse=orelse):
                either = self.analyze(body, after, around) | self.analyze(orelse, after, around)
                return self._through(test, either)
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._before_loop(node, after, around)
            case ast.With(items=items, body=body) | ast.AsyncWith(items=items, body=body):
                # The manager may swallow an error from any point.
                live = self.analyze(body, after, around._replace(always=around.always | after))
                for item in reversed(items):
                    live = self._through(item, live)
                return live
            case ast.Try() | ast.TryStar():
                return self._before_try(node, after, around)
            case ast.Match(subject=subject, cases=cases):
                tests = [subject, *(x for case in cases for x in (case.pattern, case.guard) if x)]
                bodies = (self.analyze(block, after, around) for block in blocks_of(node))
                return after.union(*bodies, *map(self._reads, tests))
        return self._through(node, after)

    def _before_loop(self, node: Loop, after: Names, around: Continuations) -> Names:
        done = self.analyze(node.orelse, after, around)
        if not self._is_recording:
            return self.exposed(node) | done | after
        head = self.at_head[node] = self._repeated(node) | done | after | around.always
        self.analyze(node.body, head, Continuations(after, head, around.always))
        return head | self._entered(node)

    def _before_try(
        self, node: ast.Try | ast.TryStar, after: Names, around: Continuations
    ) -> Names:
        final = NO_NAMES.union(*map(self.exposed, node.finalbody))
        onward = after | around.on_break | around.on_continue
        self.analyze(node.finalbody, onward, around)
        around, after = around._replace(always=around.always | final), after | final
        handled = NO_NAMES.union(
            *(self.analyze(handler.body, after, around) for handler in node.handlers),
            *(self._reads(handler.type) for handler in node.handlers if handler.type),
        )
        done = self.analyze(node.orelse, after, around)
        return self.analyze(node.body, done, around._replace(always=around.always | handled))

    def _through(self, node: ast.AST, after: Names) -> Names:
        if node not in self._uses:
            is_declaration = isinstance(node, ast.AnnAssign) and not node.value
            written = NO_NAMES if is_declaration else bound_in(node) - walrus_targets(node)
            self._uses[node] = self._reads(node), written
        read, written = self._uses[node]
        return (after - written) | read
