"""Sums may be reordered, so a program is compared only where no order of a sum could round."""

import ast
import dataclasses
import warnings

import numpy as np

SUMMING_METHODS = {"sum", "mean"}
SUMMING_FUNCTIONS = {"matmul", "dot", "einsum", "cumsum"}


class Inexact(Exception):
    """Holds the operands of a sum that could round, as syntax."""


def _grain(array):
    """The largest power of two that divides every element."""
    fractions, exponents = np.frexp(array[array != 0])
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return np.ldexp((digits & -digits).astype(float), exponents - 53).min(initial=1.0)


def _parts(operand):
    """The magnitudes of the real and imaginary parts, with 0 for what is not finite."""
    parts = (np.real(operand), np.imag(operand)) if np.iscomplexobj(operand) else (operand,)
    parts = np.abs(np.array(parts, float))
    return np.where(np.isfinite(parts), parts, 0)


def _is_exact(function, operands, dtype):
    parts = list(map(_parts, operands))
    bound = np.max(function(*(each.sum(axis=0) for each in parts)), initial=0)
    grain, info = np.prod(list(map(_grain, parts))), np.finfo(dtype)
    return bound < min(grain * 2.0**info.nmant, info.max) and grain >= info.tiny


class _Auditor(ast.NodeTransformer):
    """Turns each sum into `audit(site, lambda x, y: the sum of x and y, operands...)`."""

    def __init__(self, is_pure):
        self.sites, self.is_pure = [], is_pure

    def audit(self, site, function, bound, *operands):
        result = function(*operands)
        dtype = np.asarray(result).dtype
        if dtype.kind in "fc" and not _is_exact(bound, operands, dtype):
            # `clip` makes a Python number strongly typed in NumPy, and leaves it weak in JAX.
            kept = (int, float) if self.is_pure else ()
            spans = zip(self.sites[site], operands, strict=True)
            raise Inexact([span for span, operand in spans if type(operand) not in kept])
        return result

    def _audited(self, operands, template, bound=None):
        self.sites.append([_span(operand) for operand in operands])
        names = ", ".join("xy"[: len(operands)])
        functions = f"lambda {names}: {template}, lambda {names}: {bound or template}"
        call = ast.parse(f"audit({len(self.sites) - 1}, {functions})", mode="eval").body
        call.args += map(self.visit, operands)
        return call

    def visit_BinOp(self, node):
        # XLA contracts and regroups any arithmetic, so there none of it may round.
        signs = {ast.Mult: "*", ast.Add: "+", ast.Sub: "-"} if self.is_pure else {}
        if sign := (signs | {ast.MatMult: "@"}).get(type(node.op)):
            return self._audited(
                [node.left, node.right], f"x {sign} y", f"x {sign.replace('-', '+')} y"
            )
        return self.generic_visit(node)

    def visit_Call(self, node):
        name = getattr(node.func, "attr", None)
        axis = "".join(ast.unparse(each) for each in node.keywords if each.arg == "axis")
        if name in SUMMING_METHODS:
            return self._audited([node.func.value], f"x.{name}({axis})", f"x.sum({axis})")
        if name == "cumsum":
            keywords = ", ".join(map(ast.unparse, node.keywords))
            return self._audited(node.args, f"np.cumsum(x, {keywords})", f"x.sum({axis})")
        if name in SUMMING_FUNCTIONS:
            lead = "".join(f"{ast.unparse(each)}, " for each in node.args[:-2])
            return self._audited(node.args[-2:], f"np.{name}({lead}x, y)")
        return self.generic_visit(node)


def _span(node):
    return node.lineno - 1, node.col_offset, node.end_col_offset


def audit(case):
    """Run every call in NumPy, and raise `Inexact` at the first sum that could round."""
    auditor = _Auditor(case.is_pure)
    tree = ast.fix_missing_locations(auditor.visit(ast.parse(case.source)))
    if not auditor.sites:
        return
    namespace = {"np": np, "audit": auditor.audit}
    exec(compile(tree, "<audited>", "exec"), namespace)
    for call in case.calls:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                namespace["f"](**call.make()[0])
        except Inexact:
            raise
        except Exception:  # Raising is among the things that a program may do.
            continue


def made_exact(case):
    """The case, with the operands of any sum that could round turned into small integers.

    None if that does not make it exact.
    """
    tamed = 0
    while True:
        try:
            audit(case)
        except Inexact as error:
            if (tamed := tamed + 1) > 2 * case.source.count("\n"):
                return None
            lines = case.source.splitlines(keepends=True)
            for row, start, stop in reversed(error.args[0]):
                line = lines[row]
                lines[row] = (
                    f"{line[:start]}np.round(np.clip({line[start:stop]}, -3, 3)){line[stop:]}"
                )
            case = dataclasses.replace(case, source="".join(lines))
        else:
            return case
