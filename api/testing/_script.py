"""Writing a failure down as a Python program that needs nothing else of the user's."""

from __future__ import annotations

import ast
import copy
import itertools
import math
import pickle
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ..ir.types import Array
from ..tracer.syntax.source import definition_of
from ._memory import Span, arrays_in, spans
from ._namespaces import is_users_function, outer_names, undecorated


def script(
    function: Any,
    options: Mapping[str, Any],
    calls: Sequence[Sequence[Any]],
    settings: Mapping[str, Any],
) -> str:
    """It compiles the function with the options, and checks each call with the settings."""
    writer = _Writer()
    jit = ", ".join([writer.source_of(function), *writer.keywords(options)])
    compiled = writer.unused("compiled")
    writer.lines.append(f"{compiled} = sw.jit({jit})")
    for arguments in calls:
        writer.lines.append("")
        for span in spans(arrays_in(arguments)):
            writer.define_arrays(span)
        listed = ", ".join(
            [compiled, *map(writer.source_of, arguments), *writer.keywords(settings)]
        )
        writer.lines.append(f"sw.testing.check({listed})")
    return "\n".join([*sorted(writer.imports), "", *writer.lines, ""])


class _Writer:
    def __init__(self) -> None:
        self.imports = {"import numpy as np", "import stridewise as sw"}
        self.lines: list[str] = []
        self._taken = {"np", "sw"}
        self._names = {id(np): "np"}

    def unused(self, wanted: str) -> str:
        options = (f"{wanted}_{k}" if k > 1 else wanted for k in itertools.count(1))
        name = next(name for name in options if name not in self._taken)
        self._taken.add(name)
        return name

    def keywords(self, values: Mapping[str, Any]) -> list[str]:
        return [f"{key}={self.source_of(value)}" for key, value in values.items()]

    def source_of(self, thing: Any, hint: str = "") -> str:
        """An expression for an object, after whatever lines it needs."""
        thing = undecorated(thing)
        if id(thing) in self._names:
            return self._names[id(thing)]
        if isinstance(thing, ModuleType):
            return self._import(thing.__name__)
        if type(thing) is np.ndarray and thing.dtype.kind in "biufc":
            self.define_arrays(spans([thing])[0], hint or "x")
            return self._names[id(thing)]
        if is_users_function(thing) and (definition := definition_of(thing.__code__)):
            return self._define_function(thing, copy.deepcopy(definition.node), hint)
        return self._literal(thing) or self._pickled(thing)

    def _import(self, module: str) -> str:
        if module.partition(".")[0] in ("numpy", "stridewise"):
            return module.replace("numpy", "np", 1).replace("stridewise", "sw", 1)
        self.imports.add(f"import {module}")
        self._taken.add(module.partition(".")[0])
        return module

    def _literal(self, thing: Any) -> str | None:
        kind = type(thing)
        if kind is float and not math.isfinite(thing):
            return repr(thing).replace("inf", "np.inf").replace("nan", "np.nan")
        if kind in (type(None), bool, int, float, str, bytes, range, slice):
            return repr(thing)
        if kind is complex:
            return f"complex({self.source_of(thing.real)}, {self.source_of(thing.imag)})"
        if kind in (tuple, list):
            items = ", ".join(map(self.source_of, thing))
            return f"[{items}]" if kind is list else f"({items}{',' * (len(thing) == 1)})"
        if kind is dict:
            entries = (
                f"{self.source_of(key)}: {self.source_of(item)}" for key, item in thing.items()
            )
            return f"{{{', '.join(entries)}}}"
        if isinstance(thing, np.generic) and thing.dtype.kind in "biufc":
            return f"np.{thing.dtype.name}({self.source_of(thing.item())})"
        name = str(getattr(thing, "__name__", ""))
        return f"np.{name}" if vars(np).get(name) is thing else None

    def _pickled(self, thing: Any) -> str:
        try:
            return f"{self._import('pickle')}.loads({cloudpickle.dumps(thing)!r})"
        except (TypeError, pickle.PicklingError):
            return repr(f"put here: {thing!r}")

    def define_arrays(self, span: Span, hint: str = "x") -> None:
        first, memory = span.arrays[0], ""
        if first.dtype.kind not in "biufc":
            return
        if len(span.arrays) > 1 or not _is_plain(first):
            memory = self.unused("memory")
            self.lines.append(f"{memory} = np.zeros({span.stop - span.origin}, np.uint8)")
        for x in span.arrays:
            self._names[id(x)] = name = self.unused(hint)
            values, dtype = self.source_of(x.tolist()), repr(str(x.dtype))
            if memory:
                view = f"{x.shape}, {dtype}, {memory}, offset={span.offset(x)}, strides={x.strides}"
                self.lines.append(f"{name} = np.ndarray({view})")
                self.lines += [f"{name}[...] = {values}"] * bool(x.size)
            else:
                self.lines.append(f"{name} = np.array({values}, {dtype})")
            self.lines += [f"{name}.flags.writeable = False"] * (not x.flags.writeable)

    def _define_function(self, function: FunctionType, node: Any, hint: str) -> str:
        is_lambda = isinstance(node, ast.Lambda)
        self._names[id(function)] = name = self.unused((hint or "f") if is_lambda else node.name)
        bound = {old: self._bind(old, value) for old, value in outer_names(function).items()}
        for each in ast.walk(node):
            if isinstance(each, ast.Name):
                each.id = bound.get(each.id, each.id)
            elif isinstance(each, ast.arg):
                each.annotation = None

        def expression(value: Any) -> ast.Name:
            return ast.Name(self.source_of(value))

        node.args.defaults = list(map(expression, function.__defaults__ or ()))
        given = function.__kwdefaults__ or {}
        node.args.kw_defaults = [
            expression(given[each.arg]) if each.arg in given else None
            for each in node.args.kwonlyargs
        ]
        if not is_lambda:
            node.name, node.decorator_list, node.returns = name, [], None
        self.lines += [f"{name} = " * is_lambda + ast.unparse(node), ""]
        return name

    def _bind(self, wanted: str, value: Any) -> str:
        """What a function is to call a value from around it. A number stays a variable."""
        written = self.source_of(value, wanted)
        if isinstance(value, ModuleType) or id(undecorated(value)) in self._names:
            return written
        name = self.unused(wanted)
        self.lines.append(f"{name} = {written}")
        return name


def _is_plain(x: Array) -> bool:
    return bool(x.size) and x.flags.aligned and x.strides == x.copy().strides
