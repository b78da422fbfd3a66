"""Numbers, arrays and strings, to text and back without losing a bit."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import VerifyError, require
from ..types import Array, Element

LONGEST_LISTED_ARRAY = 256
_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


def quoted(text: str) -> str:
    encoded = text.encode(errors="surrogatepass")
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%02X" % match[0][0], encoded)
    return f'"{escaped.decode()}"'


def unquoted(text: str) -> str:
    """Bytes that are not UTF-8, as in a serialized configuration, become U+FFFD."""

    def byte(match: re.Match[bytes]) -> bytes:
        return _ESCAPES.get(match[1]) or bytes([int(match[1], 16)])

    encoded = text[1:-1].encode(errors="surrogatepass")
    return re.sub(rb'\\([nt"\\]|[0-9A-Fa-f]{2})', byte, encoded).decode(errors="replace")


def number_text(value: Any, element: Element) -> str:
    match element.kind:
        case "b":
            return "true" if value else "false"
        case "c":
            real, imag = (number_text(part, element.real) for part in (value.real, value.imag))
            return f"({real},{imag})"
        case "f" if math.isfinite(value):
            spellings = (str(value), repr(float(value)))
            text = next(text for text in spellings if element.dtype.type(float(text)) == value)
            return re.sub(r"^(-?\d+)(?=e|$)", r"\1.0", text)
        case "f":
            return f"0x{int(np.asarray(value).view(f'u{element.dtype.itemsize}')):X}"
    return str(int(value))


def is_splat(array: Array) -> bool:
    """Whether all elements have the same bits. One that was read as a splat is not expanded."""
    if not (array.size and any(array.strides)):
        return True
    data = array.tobytes()
    return data == data[: array.itemsize] * array.size


def dense_text(array: Array, element: Element) -> str:
    """What stands inside `dense<...>`."""
    if not array.size:
        return ""
    if is_splat(array):
        return number_text(array.flat[0], element)
    if array.size > LONGEST_LISTED_ARRAY and element.kind != "b":
        return f'"0x{array.tobytes().hex().upper()}"'

    def nested(part: Any) -> str:
        return f"[{', '.join(map(nested, part))}]" if part.ndim else number_text(part, element)

    return nested(array)


def _is_hex(word: str) -> bool:
    return "x" in word


def _integer(word: str, element: Element) -> int:
    """The bits of an integer, or of a float that is written in hexadecimal."""
    if element.kind == "b" and word in ("true", "false"):
        return int(word == "true")
    try:
        value = int(word, 16 if _is_hex(word) else 10)
    except ValueError:
        raise VerifyError(f"{word} is not a valid {element}") from None
    lowest = 0 if element.kind in "uf" else -(2 ** (element.bits - 1))
    require(lowest <= value < 2**element.bits, f"{word} does not fit {element}")
    return int(value % 2**element.bits)


def numbers(words: Sequence[str], element: Element) -> Array:
    """A rank-1 array. A complex number takes two words."""
    real = element.real
    bits = np.dtype(f"u{real.dtype.itemsize}")
    if real.kind != "f":
        return np.array([_integer(word, real) for word in words], bits).view(element.dtype)
    require(not {"true", "false"} & set(words), f"a boolean is not a valid {element}")
    with np.errstate(over="ignore"):
        array = np.array([0 if _is_hex(word) else float(word) for word in words]).astype(real.dtype)
    for k, word in enumerate(words):
        if _is_hex(word):
            array.view(bits)[k] = _integer(word, real)
    return array.view(element.dtype)


def from_hex(text: str, shape: tuple[int, ...], element: Element) -> Array:
    require(re.fullmatch(r"0x(?:[0-9A-Fa-f]{2})*", text), "expected a string of hexadecimal bytes")
    data, count = np.frombuffer(bytes.fromhex(text[2:]), np.uint8), math.prod(shape)
    if element.kind == "b":
        # Releases of MLIR differ: a boolean takes a bit, or a byte.
        is_packed = len(data) != count and len(data) == -(-count // 8)
        data = np.unpackbits(data, count=count, bitorder="little") if is_packed else data != 0
    width = element.dtype.itemsize
    require(len(data) in (width, width * count), f"the data does not hold {count} of {element}")
    array = data.view(element.dtype)
    return array.reshape(shape) if array.size == count else np.broadcast_to(array[0], shape)
