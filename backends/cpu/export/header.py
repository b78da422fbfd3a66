"""The C header of an exported kernel."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ir import signature as sig
from ....ir.sizes import Expr, Symbol
from ....ir.types import element_of
from ..entry.failures import FIRST_CHECK, OUT_OF_MEMORY, Check
from .standalone import WRONG_ARGUMENTS, Input, Interface, is_array, is_by_value

RESERVED = frozenset(
    """
    alignas alignof and asm auto bool break case catch char class const constexpr continue default
    delete do double else enum explicit export extern false float for friend goto if inline int long
    main namespace new not nullptr operator or private protected public register restrict return
    short signed sizeof static struct switch template this throw true try typedef typename typeof
    union unsigned using virtual void volatile while xor
    """.split()  # noqa: SIM905
)
_RELATIONS = {"eq": "==", "ne": "!=", "ge": ">="}


def _c_type(dtype: np.dtype[Any]) -> str:
    """A complex number is two of these, and a half is its bits."""
    element = element_of(dtype).real
    if element.kind == "f":
        return {32: "float", 64: "double"}.get(element.bits, "uint16_t")
    return f"{'int' if element.kind == 'i' else 'uint'}{8 * element.dtype.itemsize}_t"


def _memref(dtype: np.dtype[Any], rank: int) -> tuple[str, str]:
    """A descriptor's name and definition, which several headers may share."""
    name = f"sw_memref_{dtype.name}_{rank}"
    pointer = f"{_c_type(dtype)} *"
    return name, (
        f"#ifndef {name.upper()}\n#define {name.upper()}\n"
        f"typedef struct {{\n  {pointer}allocated;\n  {pointer}aligned;\n  int64_t offset;\n"
        f"  int64_t sizes[{rank}];\n  int64_t strides[{rank}];\n}} {name};\n#endif\n"
    )


def _string(text: str) -> str:
    plain = (
        chr(byte) if re.match(r"[\w ,.:()-]", chr(byte), re.ASCII) else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(plain)}"'


def _parameter_name(each: Input, position: int) -> str:
    is_usable = re.fullmatch(r"(?!result\d|argument\d)[a-zA-Z]\w*", each.name, re.ASCII)
    return each.name if is_usable and each.name not in RESERVED else f"argument{position}"


def header(interface: Interface, checks: Sequence[Check]) -> str:
    name, structs, parameters = interface.name, {}, []
    sizes: dict[str, str] = {}
    rules: list[tuple[str, Expr | int]] = []

    def memref(dtype: np.dtype[Any], rank: int) -> str:
        struct, structs[struct] = _memref(dtype, rank)
        return struct

    for position, each in enumerate(interface.parameters):
        guard, called = each.guard, _parameter_name(each, position)
        if isinstance(guard, sig.ArrayInput):
            parameters.append(f"const {memref(guard.dtype, len(guard.shape))} *{called}")
            for axis, size in enumerate(guard.shape):
                if isinstance(size, Symbol):
                    sizes[repr(size)] = f"{called}->sizes[{axis}]"
                else:
                    rules.append((f"{called}->sizes[{axis}] == {{}}", size))
        else:
            form = "{} {}" if is_by_value(guard) else "const {} *{}"
            parameters.append(form.format(_c_type(guard.dtype), called))
            sizes[repr(guard.symbol)] = called
    for number, output in enumerate(interface.outputs):
        type = memref(output.dtype, len(output.axes)) if is_array(output) else _c_type(output.dtype)
        parameters.append(f"{type} *result{number}")
    rules += [(f"{{}} {_RELATIONS[each.relation]} 0", each.size) for each in interface.conditions]
    texts = (
        form.format(re.sub(r"[a-z]\w*", lambda x: sizes.get(x[0], x[0]), str(size)))
        for form, size in rules
    )
    errors = {
        0: "no error",
        WRONG_ARGUMENTS: "the sizes or strides are not those that it was exported for",
        OUT_OF_MEMORY: "MemoryError: unable to allocate an array",
    } | {
        status: f"{error.__name__}: {message.format(*'?' * count)}"
        for status, (error, message, count, _) in enumerate(checks, FIRST_CHECK)
    }
    return _TEMPLATE.format(
        name=name,
        guard=f"STRIDEWISE_{name}_H",
        structs="\n".join(structs.values()),
        rules="".join(f"\n//   {rule}" for rule in texts),
        parameters=",".join(f"\n    {each}" for each in parameters) or "void",
        errors="".join(
            f"    case {status}: return {_string(text)};\n" for status, text in errors.items()
        ),
    )


_TEMPLATE = """\
// Made by `stridewise export`, for the processor that made it. Link with -lm -pthread.
#ifndef {guard}
#define {guard}

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{structs}
// Gives 0, or the status of an error. Offsets and strides count elements. Arrays must be in
// row-major order with no gaps, and one that is written must overlap no other. The caller frees
// the `allocated` pointer of each array result. These are checked too:{rules}
int32_t {name}({parameters});

// Kernels run on one thread until this is called.
void {name}_set_num_threads(int64_t count);

static inline const char *{name}_error(int32_t status) {{
  switch (status) {{
{errors}    default: return "unknown status";
  }}
}}

#ifdef __cplusplus
}}
#endif

#endif
"""
