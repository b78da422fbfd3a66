"""From a code object to its syntax tree, provided that the source is still what was compiled."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
from collections.abc import Iterator
from types import CodeType

from ..capture.functions import nested_codes
from .definitions import Definition

_OPERATORS = {dis.opmap["BINARY_OP"], dis.opmap["COMPARE_OP"]}


def definition_of(code: CodeType) -> Definition | None:
    """None if there is no source, as for what `exec` has made."""
    return _definition(code, code.co_filename)


@functools.lru_cache(maxsize=1024)
def _definition(code: CodeType, file: str) -> Definition | None:
    # Code objects from different files may be equal, so the file is a part of the key.
    definition = _find(code)
    if definition is None:
        linecache.checkcache(file)
    return definition or _find(code)


def _find(code: CodeType) -> Definition | None:
    module = _parse("".join(linecache.getlines(code.co_filename)))
    found = [
        (node, owner)
        for node, owner in _functions_at(module, code.co_firstlineno, "")
        if getattr(node, "name", "<lambda>") == code.co_name and _encloses(node, code)
    ]
    # Of lambdas within one another, the innermost that holds all of the code is the one.
    for node, owner in reversed(found):
        if _is_mangled(code, owner):
            _Mangler(owner).visit(node := copy.deepcopy(node))
        if _compiles_to(node, code):
            return Definition(node, code.co_filename)
    return None


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:
        return ast.Module([], [])


def _functions_at(
    node: ast.AST, line: int, owner: str
) -> Iterator[tuple[ast.FunctionDef | ast.Lambda, str]]:
    """The functions that start on a line, outermost first, each with the class that it is in."""
    for child in ast.iter_child_nodes(node):
        first = getattr((getattr(child, "decorator_list", None) or [child])[0], "lineno", None)
        if first is None or first <= line <= getattr(child, "end_lineno", line):
            if first == line and isinstance(child, ast.FunctionDef | ast.Lambda):
                yield child, owner
            inner = child.name if isinstance(child, ast.ClassDef) else owner
            yield from _functions_at(child, line, inner)


def _encloses(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        return True
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [((a or 0, c or 0), (b or 0, d)) for a, b, c, d in code.co_positions() if d]
    return any(start <= first and last <= end for first, last in spans) or not spans


def _compiles_to(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    """Notices a file that was edited after it was imported."""
    if any(name.startswith("@py") for each in nested_codes(code) for name in each.co_names):
        return True  # pytest has rewritten the assertions.
    header = f"def outer({', '.join(code.co_freevars)}): pass"
    module = ast.parse(header)
    outer = module.body[0]
    assert isinstance(outer, ast.FunctionDef)
    outer.body = [ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node]
    flags = code.co_flags & __future__.annotations.compiler_flag
    try:
        compiled = compile(module, code.co_filename, "exec", flags, dont_inherit=True)
    except SyntaxError:
        return False
    return _fingerprint(code) in map(_fingerprint, nested_codes(compiled))


def _fingerprint(code: CodeType) -> tuple[object, ...]:
    """What does not depend on the text around a function."""
    codes = list(nested_codes(code))
    return (
        {name for c in codes for name in (*c.co_names, *c.co_varnames, *c.co_freevars)}
        | {code.co_name, *code.co_cellvars},
        [k for c in codes for k in c.co_consts if isinstance(k, int | float | complex)],
        [
            pair
            for raw in (c.co_code for c in codes)
            for pair in zip(raw[::2], raw[1::2], strict=True)
            if pair[0] in _OPERATORS
        ],
    )


def _is_mangled(code: CodeType, owner: str) -> bool:
    names = (name for c in nested_codes(code) for name in (*c.co_names, *c.co_varnames))
    return bool(owner) and any(name.startswith(f"_{owner.lstrip('_')}__") for name in names)


class _Mangler(ast.NodeVisitor):
    """Spells a class's private names as the compiler does."""

    def __init__(self, owner: str) -> None:
        self.prefix = f"_{owner.lstrip('_')}"

    def visit(self, node: ast.AST) -> None:
        for field in ("id", "attr") if not isinstance(node, ast.arg) else ("arg",):
            name = getattr(node, field, "")
            if name.startswith("__") and not name.endswith("__"):
                setattr(node, field, self.prefix + name)
        self.generic_visit(node)
