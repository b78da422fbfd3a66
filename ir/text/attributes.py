"""Plain values as MLIR attributes, and back. What is of the wrong kind is a VerifyError."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import require
from ..types import BOOL, I64, Element, Tensor, element_of
from .tree import Attribute, IntegerArray, Literal, Opaque

if TYPE_CHECKING:
    pass


def member(body: str, key: str) -> tuple[int, ...]:
    found = re.search(rf"\b{key}\s*=\s*(\[[^\]]*\]|-?\d+)", body)
    return tuple(map(int, re.findall(r"-?\d+", found[1]))) if found else ()


def expect(attribute: Attribute, kind: type) -> Any:
    names = {Literal: "number or dense value", Opaque: "dialect attribute", str: "string"}
    require(isinstance(attribute, kind), f"expected a {names.get(kind, kind.__name__)}")
    return attribute


def literal(attribute: Attribute) -> Literal:
    found: Literal = (
        number(attribute, BOOL) if isinstance(attribute, bool) else expect(attribute, Literal)
    )
    return found


def integers(attribute: Attribute) -> tuple[int, ...]:
    """From any of the ways in which MLIR has written a list of integers."""
    if isinstance(attribute, IntegerArray):
        return attribute.values
    if isinstance(attribute, list):
        return tuple(map(integer, attribute))
    is_integers = isinstance(attribute, Literal) and attribute.type.element.kind in "biu"
    require(is_integers and attribute.value.size < 2**16, "expected integers")
    return tuple(attribute.value.ravel().tolist())


def integer(attribute: Attribute) -> int:
    is_number = isinstance(attribute, Literal) and isinstance(attribute.type, Element)
    require(is_number and attribute.type.kind in "iu", "expected an integer")
    return int(attribute.value)


def number(value: float, element: Element = I64) -> Literal:
    return Literal(np.array(value, element.dtype), element)


def dense(array: Any) -> Literal:
    return Literal(array, Tensor(array.shape, element_of(array.dtype)))


def case_of(attribute: Attribute) -> str:
    """The `LT` of `#stablehlo<comparison_direction LT>`."""
    words = re.findall(r"\w+", expect(attribute, Opaque).body)
    require(words, "expected one of an enumeration's cases")
    return str(words[-1])
