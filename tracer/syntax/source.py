"""From a code object to its syntax tree, provided that the source is still what was compiled."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import inspect
import linecache
import sys
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType

from . import scopes
from .definitions import Definition

# How a call or a jump is spelled depends on the text around a function.
_PLUMBING = ("PUSH_NULL", "EXTENDED_ARG", "NOP", "MAKE_CELL", "COPY_FREE_VARS")
_NAMING = {*dis.hasname, *dis.haslocal, *dis.hasfree}


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def code_of(definition: Definition) -> CodeType:
    """The code with the name and the file of a definition, which may be a nested one."""
    node, outermost = definition.node, definition.code
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    name = getattr(node, "name", f"<{type(node).__name__.lower().replace('eratorexp', 'expr')}>")
    codes = (x for x in nested_codes(outermost) if (x.co_name, x.co_firstlineno) == (name, first))
    return next(codes, outermost)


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
    for node in _candidates(code):
        if owner := _class_around(code):
            is_kept = isinstance(node, ast.Lambda)
            _Mangler(owner).generic_visit(node := copy.deepcopy(node) if is_kept else node)
        if _compiles_to(node, code):
            return Definition(node, code)
    return None


def lines_of(file: str) -> list[str]:
    if (
        not (lines := linecache.getlines(file))
        and file == "<string>"
        and "-c" in sys.orig_argv[:-1]
    ):
        return sys.orig_argv[sys.orig_argv.index("-c") + 1].splitlines(keepends=True)
    return lines


def _candidates(code: CodeType) -> Sequence[scopes.Callable]:
    """The functions that start on the code's first line, innermost first."""
    lines, first = lines_of(code.co_filename), code.co_firstlineno
    if code.co_name == "<lambda>":
        lambdas = _lambdas("".join(lines)).get(first, [])
        return [node for node in reversed(lambdas) if _encloses(node, code)]
    # A library's file may have ten thousand lines, so only the function's own are parsed.
    if found := _function_in(lines[first - 1 : _likely_end(lines, code)], first):
        return found
    try:
        return _function_in(inspect.getblock(lines[first - 1 :]), first)
    except (tokenize.TokenError, SyntaxError):
        return []


def _likely_end(lines: Sequence[str], code: CodeType) -> int:
    """Where the indentation returns, which is much quicker to find than the tokens.

    If that is within a string or brackets, the lines before it do not parse.
    """
    last = max((line or 0 for _, _, line in code.co_lines()), default=0)
    indents = (len(x) - len(x.lstrip()) for x in lines[code.co_firstlineno - 1 :])
    own = next(indents, 0)
    for k, indent in enumerate(indents, code.co_firstlineno):
        if k >= last and indent <= own and lines[k].strip()[:1] not in ("", "#"):
            return k
    return len(lines)


def _function_in(lines: Sequence[str], first: int) -> Sequence[scopes.Callable]:
    block = "".join(lines)
    is_indented = block[:1].isspace() and first > 1
    found = _parse("\n" * (first - 1 - is_indented) + "if True:\n" * is_indented + block).body
    found = found[0].body if found and isinstance(found[0], ast.If) else found
    return [node for node in found[:1] if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # The import has given them already.
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


@functools.lru_cache(maxsize=16)
def _lambdas(text: str) -> dict[int, list[ast.Lambda]]:
    by_line: dict[int, list[ast.Lambda]] = {}
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.Lambda):
            by_line.setdefault(node.lineno, []).append(node)
    return by_line


def _encloses(node: ast.Lambda, code: CodeType) -> bool:
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [((a or 0, c or 0), (b or 0, d)) for a, b, c, d in code.co_positions() if d]
    return any(start <= first and last <= end for first, last in spans) or not spans


def compiled_within(node: scopes.Callable, free: Sequence[str], like: CodeType) -> CodeType:
    """The code of a function whose free variables are among these, in the file of another."""
    module = ast.parse("def outer(): pass")
    outer = module.body[0]
    assert isinstance(outer, ast.FunctionDef)
    outer.args.args = [ast.copy_location(ast.arg(name), outer) for name in free]
    node = copy.copy(node)
    if isinstance(node, ast.Lambda):
        outer.body = [ast.copy_location(ast.Expr(node), node)]
    else:
        # Under its own name, it would be a variable of `outer` rather than a global.
        node.name, outer.body = ".function", [node]
    flags = like.co_flags & __future__.annotations.compiler_flag
    with warnings.catch_warnings(action="ignore"):
        code = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    name = getattr(node, "name", "<lambda>")
    *_, found = (x for x in _children(next(_children(code))) if x.co_name == name)
    return _renamed(found, found.co_qualname, like.co_qualname).replace(co_name=like.co_name)


def _children(code: CodeType) -> Iterator[CodeType]:
    for child in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from _children(child) if child.co_name.startswith("<generic") else [child]


def _renamed(code: CodeType, old: str, new: str) -> CodeType:
    def renamed(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _renamed(constant, old, new)
        is_qualified = type(constant) is str and constant == code.co_qualname
        return str(constant).replace(old, new, 1) if is_qualified else constant

    name = code.co_qualname.replace(old, new, 1)
    return code.replace(co_qualname=name, co_consts=tuple(map(renamed, code.co_consts)))


def _compiles_to(node: scopes.Callable, code: CodeType) -> bool:
    """Notices a file that was edited after it was imported."""
    if any(name.startswith("@py") for each in nested_codes(code) for name in each.co_names):
        return getattr(node, "name", "") == code.co_name  # pytest has rewritten the assertions.
    try:
        compiled = compiled_within(node, code.co_freevars, code)
    except SyntaxError:
        return False
    is_same = not any(_children(code)) and _contents(compiled) == _contents(code)
    return is_same or list(_instructions(compiled)) == list(_instructions(code))


def _contents(code: CodeType) -> tuple[object, ...]:
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, repr(code.co_consts)


def _instructions(code: CodeType) -> Iterator[object]:
    """What the code does, apart from all that depends on the text around it."""
    yield code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            yield from _instructions(each.argval)
        elif each.opcode in dis.hasconst:
            yield type(each.argval), each.argval, each.argval == 0 and repr(each.argval)
        elif each.opcode in dis.hasjrel:
            yield each.opname
        elif each.opname not in _PLUMBING:
            name = each.opname.replace("LOAD_METHOD", "LOAD_ATTR")
            yield name, each.argval if each.opcode in _NAMING else each.arg


def _class_around(code: CodeType) -> str:
    *parts, _ = code.co_qualname.split(".")
    pairs = zip(parts, [*parts[1:], ""], strict=False)
    names = [part for part, after in pairs if "<locals>" not in (part, after)]
    return names[-1].lstrip("_") if names else ""


class _Mangler(ast.NodeVisitor):
    """Spells a class's private names as the compiler does."""

    def __init__(self, owner: str) -> None:
        self.prefix = f"_{owner}"

    def visit(self, node: ast.AST) -> None:
        for field in ("id", "attr") if not isinstance(node, ast.arg) else ("arg",):
            name = getattr(node, field, "")
            if name.startswith("__") and not name.endswith("__"):
                setattr(node, field, self.prefix + name)
        if not isinstance(node, ast.ClassDef):
            self.generic_visit(node)
