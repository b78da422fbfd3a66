"""From the tree to text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

from ..types import BOOL, Element
from .formats import format_of
from .literals import dense_text, number_text, quoted
from .scanner import WORD
from .tree import Attribute, IntegerArray, Literal, Name, Node, Opaque, Reference, Region


def identifier(name: str) -> str:
    return name if WORD.fullmatch(name) else quoted(name)


class Printer:
    def __init__(self, generic: bool) -> None:
        self.generic = generic
        self._names: dict[Name, str] = {}
        self._counts: Counter[str] = Counter()
        self._indent = ""

    def _fresh(self, hint: str) -> str:
        count = self._counts[hint]
        self._counts[hint] += 1
        if hint in ("", "arg"):
            return f"%{hint}{count}"
        return f"%{hint}_{count}" if count else f"%{hint}"

    def name(self, name: Name) -> str:
        if name not in self._names:
            self._names[name] = self._fresh(name.hint or "arg")
        return self._names[name]

    def names(self, names: Iterable[Name]) -> str:
        return ", ".join(map(self.name, names))

    def node(self, node: Node) -> str:
        results = self._results(node.results)
        form = None if self.generic else format_of(node.name)
        return results + (form.print(self, node) if form else self._generic(node))

    def _results(self, results: list[Name]) -> str:
        if len(results) > 1:
            base = self._fresh("")
            self._names.update((result, f"{base}#{k}") for k, result in enumerate(results))
            return f"{base}:{len(results)} = "
        self._names.update((result, self._fresh(result.hint)) for result in results)
        return f"{self.names(results)} = " if results else ""

    def _generic(self, node: Node) -> str:
        discardable = {key: value for key, value in node.attributes.items() if "." in key}
        inherent = {key: value for key, value in node.attributes.items() if "." not in key}
        text = f"{quoted(node.name)}({self.names(node.operands)})"
        if inherent:
            text += f" <{self.attribute(inherent)}>"
        if node.regions:
            text += f" ({', '.join(self.region(each, labelled=True) for each in node.regions)})"
        return f"{text}{self.dictionary(discardable)} : {node.signature}"

    def region(self, region: Region, labelled: bool = False) -> str:
        outer, lines = self._indent, ["{"]
        if labelled and region.arguments:
            arguments = ", ".join(f"{self.name(each)}: {each.type}" for each in region.arguments)
            lines.append(f"{outer}^bb0({arguments}):")
        self._indent += "  "
        lines += [self._indent + self.node(node) for node in region.nodes]
        self._indent = outer
        return "\n".join([*lines, outer + "}"])

    def dictionary(self, attributes: Mapping[str, Attribute], keyword: str = "") -> str:
        """The attributes after a space, or nothing if there are none."""
        return f" {keyword}{self.attribute(attributes)}" if attributes else ""

    def attribute(self, attribute: Attribute) -> str:
        match attribute:
            case None:
                return "unit"
            case bool():
                return number_text(attribute, BOOL)
            case str():
                return quoted(attribute)
            case list():
                return f"[{', '.join(map(self.attribute, attribute))}]"
            case dict():
                entries = (
                    identifier(key) + ("" if value is None else f" = {self.attribute(value)}")
                    for key, value in sorted(attribute.items())
                )
                return f"{{{', '.join(entries)}}}"
            case Literal(value, Element() as element):
                number = number_text(value[()], element)
                return number if element is BOOL else f"{number} : {element}"
            case Literal(value, type):
                return f"dense<{dense_text(value, type.element)}> : {type}"
            case IntegerArray(values, element):
                entries = (str(value).lower() for value in values)
                return f"array<{element}{': ' if values else ''}{', '.join(entries)}>"
            case Opaque(name, body):
                return f"#{name}<{body}>"
            case Reference(name):
                return f"@{identifier(name)}"
        return str(attribute)
