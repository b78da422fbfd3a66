"""Making a failing case smaller for as long as it fails in the same way."""

import ast
import copy
from dataclasses import replace

from .cases import Array
from .checking import outcome
from .exactness import Inexact, audit


def shrink(case, fails):
    """`fails` says whether a case still shows the fault."""
    errors, tried = _errors(case), {repr(case)}

    def is_better(candidate):
        if repr(candidate) in tried:
            return False
        tried.add(repr(candidate))
        return _is_valid(candidate, errors) and fails(candidate)

    before = None
    while case != before:
        before = case
        for smaller in (_fewer_calls, _fewer_statements, _plainer_calls, _shorter_expressions):
            position = 0
            while position < len(candidates := smaller(case)):
                if is_better(candidate := candidates[position]()):
                    case = candidate
                else:
                    position += 1
    return _without_unused_arguments(case, fails)


def _errors(case):
    results = (outcome(case.function(), call)[0] for call in case.calls)
    return {type(result) for result in results if isinstance(result, Exception)}


def _is_valid(case, errors):
    try:
        audit(case)
        return _errors(case) <= errors
    except (Inexact, SyntaxError):
        return False


def _changes(case, changes):
    return [lambda change=change: replace(case, **change) for change in changes]


def _fewer_calls(case):
    calls, lowered = case.calls, case.lowered
    changes = [{"calls": calls[:k] + calls[k + 1 :]} for k in range(len(calls)) if calls[1:]]
    changes += [
        {"lowered": ()},
        {"schedule": None},
        {"threads": 1},
        {"dynamic": None},
        {"is_pure": False},
    ]
    changes += [{"lowered": lowered[:k] + lowered[k + 1 :]} for k in range(len(lowered))]
    return _changes(case, changes)


def _plainer_calls(case):
    def changed(change):
        calls = (
            call._replace(arguments={k: change(k, v) for k, v in call.arguments.items()})
            for call in case.calls
        )
        return {"calls": tuple(calls)}

    def plain(target, **fields):
        return changed(lambda name, each: each._replace(**fields) if name == target else each)

    def resized(old, new):
        def change(_, each):
            if isinstance(each, Array):
                return each._replace(shape=tuple(new if n == old else n for n in each.shape))
            return new if type(each) is int and each == old else each

        return changed(change)

    changes, sizes = [], set()
    for call in case.calls:
        sizes |= {n for each in call.arguments.values() for n in getattr(each, "shape", ())}
    for name, each in case.calls[0].arguments.items():
        if isinstance(each, Array):
            changes += [
                plain(name, memory=name, offset=0),
                plain(name, steps=(1,) * len(each.shape)),
                plain(name, order=tuple(range(len(each.shape)))),
            ]
    changes += [resized(n, new) for n in sorted(sizes) for new in (4, 5, n // 2) if 3 < new < n]
    return _changes(case, changes)


def _edits(case, alternatives):
    """Each way to put something else in the place of one node. `alternatives` gives lists."""
    tree = ast.parse(case.source)

    def edit(parent, field, position, nodes):
        old = getattr(parent, field)
        new = nodes[0] if position is None else old[:position] + nodes + old[position + 1 :]
        setattr(parent, field, new or [ast.Pass()] * (field == "body"))
        source = ast.unparse(tree) + "\n"
        setattr(parent, field, old)
        return replace(case, source=source)

    return [
        lambda place=(parent, field, position, nodes): edit(*place)
        for parent in ast.walk(tree.body[0])
        for field, held in ast.iter_fields(parent)
        for position, node in (
            reversed([*enumerate(held)]) if type(held) is list else [(None, held)]
        )
        for nodes in alternatives(node, parent)
    ]


def _fewer_statements(case):
    def alternatives(node, parent):
        if isinstance(parent, ast.List) and isinstance(node, ast.expr):
            return [[]]
        if not isinstance(node, ast.stmt) or isinstance(node, ast.Return):
            return []
        if (
            isinstance(node, ast.AugAssign)
            and isinstance(parent, ast.While)
            and node is parent.body[0]
        ):
            return []  # The loop would never end.
        return [[], *filter(None, (getattr(node, field, None) for field in ("body", "orelse")))]

    return _edits(case, alternatives)


def _shorter_expressions(case):
    def alternatives(node, parent):
        if isinstance(parent, ast.While) or isinstance(getattr(node, "ctx", None), ast.Store):
            return []
        match node:
            case ast.BinOp(left, _, right):
                inner = [left, right]
            case ast.IfExp(_, first, second):
                inner = [first, second]
            case ast.BoolOp(_, inner):
                pass
            case ast.Call(ast.Attribute(ast.Name("np")) | ast.Name(), inner):
                pass
            case ast.Call(ast.Attribute(value)) | ast.UnaryOp(_, value) | ast.Subscript(value):
                inner = [value]
            case ast.Attribute(value, "T"):
                inner = [value]
            case _:
                inner = []
        return [[copy.copy(each)] for each in inner]

    return _edits(case, alternatives)


def _without_unused_arguments(case, fails):
    tree = ast.parse(case.source)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    tree.body[0].args.args = [each for each in tree.body[0].args.args if each.arg in used]
    calls = (
        call._replace(arguments={k: v for k, v in call.arguments.items() if k in used})
        for call in case.calls
    )
    smaller = replace(case, source=ast.unparse(tree) + "\n", calls=tuple(calls))
    return smaller if fails(smaller) else case
