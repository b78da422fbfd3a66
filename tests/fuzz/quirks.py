"""A program as NumPy would run it without the accidents that `docs/differences.md` lists.

- An assignment reads its source and its index before it writes.
- `np.add.at` does not write to a read-only array.
- An operator does not reuse a large temporary operand, and so take its memory order.
"""

import ast
import copy
from collections import deque

import numpy as np


def _call(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Steadied(ast.NodeTransformer):
    def visit_Assign(self, node):
        if isinstance(target := self.generic_visit(node).targets[0], ast.Subscript):
            node.value = _call("read", node.value)
            if isinstance(target.slice, ast.Name):
                target.slice = _call("read", target.slice)
        return node

    def visit_AugAssign(self, node):
        target = self.generic_visit(node).target
        if isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Name):
            target.slice = _call("read", target.slice)
        return node

    def visit_BinOp(self, node):
        return _call("held", self.generic_visit(node))

    visit_UnaryOp = visit_Compare = visit_BinOp

    def visit_Call(self, node):
        if ast.unparse(self.generic_visit(node).func) == "np.add.at":
            return _call("add_at", *node.args)
        return _call("held", node)


def _add_at(array, *others):
    if not array.flags.writeable:
        raise ValueError("the array is read-only")
    np.add.at(array, *others)


def without_quirks(source):
    recent = deque(maxlen=64)

    def held(value):
        recent.append(value)
        return value

    namespace = {"np": np, "read": copy.copy, "held": held, "add_at": _add_at}
    exec(ast.unparse(_Steadied().visit(ast.parse(source))), namespace)
    return namespace["f"]
