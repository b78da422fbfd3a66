"""Reading tokens, types and attributes from text."""

from __future__ import annotations

import bisect
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

import numpy as np

from ..core import VerifyError, require
from ..dialects.mhlo import TOKEN
from ..sizes import LARGEST_EXTENT, Size, all_static
from ..types import ELEMENTS, F64, I64, INDEX, PACKED_SPACE, Array, Element, MemRef, Tensor, Vector
from . import literals
from .tree import (
    UNKNOWN,
    Attribute,
    FunctionType,
    IntegerArray,
    Literal,
    MLIRError,
    Opaque,
    Position,
    Reference,
    TextType,
    TupleType,
)

T = TypeVar("T")

WORD = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
STRING = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"')
INTEGER = re.compile(r"-?[0-9]{1,20}(?![0-9])")
_NUMBER = re.compile(r"-?0x[0-9A-Fa-f]+|-?[0-9]+(?:\.[0-9]*(?:[eE][-+]?[0-9]+)?)?|true\b|false\b")
_SPACE = re.compile(r"(?:[\s\ufeff]+|//[^\n]*)*")
_DIMENSION = re.compile(r"(?:[0-9]{1,20}|\?)\s*x")
_BRACKET = re.compile(rf"{STRING.pattern}|->|[<>()\[\]{{}}]")
_ELEMENTS = {element.name: element for element in (*ELEMENTS, INDEX)}


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
        self.offset = 0
        self.aliases: dict[str, Attribute] = {}
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", self.text))]
        self.advance_to(0)

    def advance_to(self, offset: int) -> None:
        space = _SPACE.match(self.text, offset)
        self.offset = space.end() if space else offset

    @property
    def position(self) -> Position:
        line = bisect.bisect_right(self._line_starts, self.offset)
        return Position(line, self.offset - self._line_starts[line - 1] + 1)

    def expected(self, what: str) -> NoReturn:
        found = self.text[self.offset : self.offset + 20].split()
        shown = repr(found[0]) if found else "the end of the text"
        raise MLIRError(self.position, f"expected {what}, found {shown}")

    @contextmanager
    def blaming_what_follows(self) -> Iterator[None]:
        """Give a broken constraint the position at which this block began."""
        position = self.position
        try:
            yield
        except MLIRError:
            raise
        except VerifyError as error:
            raise MLIRError(position, str(error)) from None

    def at(self, token: str) -> bool:
        if not self.text.startswith(token, self.offset):
            return False
        word = token[-1].isalpha() and WORD.match(self.text, self.offset)
        return not word or word[0] == token

    def accept(self, token: str) -> bool:
        found = self.at(token)
        if found:
            self.advance_to(self.offset + len(token))
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.expected(f"'{token}'")

    def match(self, pattern: re.Pattern[str]) -> str | None:
        if found := pattern.match(self.text, self.offset):
            self.advance_to(found.end())
        return found[0] if found else None

    def take(self, pattern: re.Pattern[str], what: str) -> str:
        return self.match(pattern) or self.expected(what)

    def separated(self, item: Callable[[], T]) -> list[T]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def enclosed(self, brackets: str, item: Callable[[], T]) -> list[T]:
        self.expect(brackets[0])
        items = [] if self.at(brackets[1]) else self.separated(item)
        self.expect(brackets[1])
        return items

    def balanced(self) -> str:
        """Whatever stands between the bracket here and its partner."""
        depth, start = 0, self.offset
        for match in _BRACKET.finditer(self.text, start):
            depth += (match[0] in "<([{") - (match[0] in ">)]}")
            if not depth:
                self.advance_to(match.end())
                return self.text[start + 1 : match.start()]
        raise MLIRError(self.position, "this bracket is never closed")

    def integer(self) -> int:
        return int(self.take(INTEGER, "an integer"))

    def identifier(self) -> str:
        string = self.match(STRING)
        return literals.unquoted(string) if string else self.take(WORD, "a name")

    def reference(self) -> str:
        self.expect("@")
        return self.identifier()

    def type(self) -> TextType:
        if self.accept("tuple"):
            return TupleType(tuple(self.enclosed("<>", self.type)))
        if self.accept("!mhlo.token") or self.accept("!stablehlo.token"):
            return TOKEN
        for kind in ("tensor", "memref", "vector"):
            if self.accept(kind):
                with self.blaming_what_follows():
                    return self._shaped(kind)
        return self._element()

    def _element(self) -> Element:
        position, name = self.position, self.take(WORD, "a type")
        if name == "complex":
            name = f"complex<{''.join(map(str, self.enclosed('<>', self._element)))}>"
        if name not in _ELEMENTS:
            raise MLIRError(position, f"the type '{name}' is unknown or unsupported")
        return _ELEMENTS[name]

    def _shaped(self, kind: str) -> TextType:
        self.expect("<")
        require(not self.at("*"), "unranked types are unsupported")
        shape: list[Size] = []
        while dimension := self.match(_DIMENSION):
            size = UNKNOWN if dimension[0] == "?" else int(dimension[:-1])
            require(not isinstance(size, int) or size <= LARGEST_EXTENT, f"{size} is too large")
            shape.append(size)
        element = self._element()
        layout, has_more = None, kind == "memref" and self.accept(",")
        if has_more and not self.at(PACKED_SPACE):
            layout, has_more = self._layout(len(shape)), self.accept(",")
        if has_more:
            self.expect(PACKED_SPACE)
        self.expect(">")
        if kind == "vector":
            require(len(shape) == 1 and UNKNOWN not in shape, "a vector has one static size")
            return Vector(all_static(shape)[0], element)
        if kind == "memref":
            return MemRef(tuple(shape), element, layout, bool(has_more))
        return Tensor(tuple(shape), element)

    def _layout(self, rank: int) -> tuple[tuple[Size, ...], Size]:
        def entry() -> Size:
            return UNKNOWN if self.accept("?") else self.integer()

        self.expect("strided")
        self.expect("<")
        strides = self.enclosed("[]", entry)
        offset: Size = 0
        if self.accept(","):
            self.expect("offset")
            self.expect(":")
            offset = entry()
        self.expect(">")
        require(len(strides) == rank, f"expected {rank} strides, got {len(strides)}")
        return tuple(strides), offset

    def result_types(self) -> list[TextType]:
        return self.enclosed("()", self.type) if self.at("(") else [self.type()]

    def function_type(self) -> FunctionType:
        inputs = self.enclosed("()", self.type)
        self.expect("->")
        return FunctionType(tuple(inputs), tuple(self.result_types()))

    def dictionary(self) -> dict[str, Attribute]:
        """The attributes in braces here, if there are any."""

        def entry() -> tuple[str, Attribute]:
            return self.identifier(), self.attribute() if self.accept("=") else None

        return dict(self.enclosed("{}", entry)) if self.at("{") else {}

    def attribute(self) -> Attribute:
        with self.blaming_what_follows():
            return self._attribute()

    def _attribute(self) -> Attribute:
        if string := self.match(STRING):
            return literals.unquoted(string)
        if word := self.match(_NUMBER):
            return word == "true" if word.isalpha() else self._number(word)
        for opening, read in (
            ("[", lambda: self.enclosed("[]", self.attribute)),
            ("{", self.dictionary),
            ("(", self.function_type),
            ("@", lambda: Reference(self.reference())),
            ("#", self._opaque),
            ("array", self._array),
            ("dense", self._dense),
        ):
            if self.at(opening):
                return read()
        if self.accept("unit"):
            return None
        require(not self.at("dense_resource"), "the constant's value was left out of the text")
        for keyword in ("loc", "affine_map"):
            if self.accept(keyword):
                return Opaque(keyword, self.balanced())
        return self.type()

    def _number(self, word: str) -> Literal:
        element = self._element() if self.accept(":") else F64 if "." in word else I64
        require(element.kind != "c", "a complex number needs two parts")
        return Literal(literals.numbers([word], element).reshape(()), element)

    def _opaque(self) -> Attribute:
        self.expect("#")
        name = self.take(WORD, "an attribute's name")
        if self.at("<"):
            return Opaque(name, self.balanced())
        return self.aliases.get(name, Opaque(name, ""))

    def _array(self) -> IntegerArray:
        self.expect("array")
        self.expect("<")
        element = self._element()
        require(element.kind in "biu", "expected an array of integers")
        words = self.separated(lambda: self.take(_NUMBER, "a number")) if self.accept(":") else []
        self.expect(">")
        return IntegerArray(tuple(literals.numbers(words, element).tolist()), element.name)

    def _dense(self) -> Literal:
        self.expect("dense")
        self.expect("<")
        words: list[str] = []
        string = self.match(STRING)
        nesting = None if string or self.at(">") else self._nested(words)
        self.expect(">")
        self.expect(":")
        type: Any = self.type()
        require(isinstance(type, Tensor | Vector), f"a dense value cannot be a {type}")
        shape = (type.lanes,) if isinstance(type, Vector) else type.shape
        require(UNKNOWN not in shape, "a dense value needs a static shape")
        require(np.prod(shape, dtype=float) < 2**56, f"{type} is too large")
        if string:
            return Literal(literals.from_hex(string[1:-1], shape, type.element), type)
        return Literal(_shaped_numbers(words, nesting, shape, type.element), type)

    def _nested(self, words: list[str]) -> tuple[int, ...]:
        """Collect the numbers of a nested list, and give its shape. A complex number is a -1."""
        if self.at("["):
            shapes = self.enclosed("[]", lambda: self._nested(words))
            require(len(set(shapes)) < 2, "the rows of a dense value must have one shape")
            return (len(shapes), *(shapes[0] if shapes else ()))
        if self.at("("):
            parts = self.enclosed("()", lambda: self.take(_NUMBER, "a number"))
            require(len(parts) == 2, "a complex number needs two parts")
            words += parts
            return (-1,)
        words.append(self.take(_NUMBER, "a number"))
        return ()


def _shaped_numbers(
    words: list[str], nesting: tuple[int, ...] | None, shape: tuple[int, ...], element: Element
) -> Array:
    if not words:
        require(0 in shape, f"expected the elements of shape {list(shape)}")
        return np.zeros(shape, element.dtype)
    assert nesting is not None
    require((-1 in nesting) == (element.kind == "c"), f"the elements are not of type {element}")
    array, given = literals.numbers(words, element), tuple(n for n in nesting if n >= 0)
    require(given in ((), shape), f"the value has shape {list(given)}, not {list(shape)}")
    return array.reshape(shape) if given == shape else np.broadcast_to(array.reshape(()), shape)
