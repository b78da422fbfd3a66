"""A function with a rule for each class of its first argument.

`functools.singledispatch` does as much, but resolves every annotation of each rule and knows of
abstract classes, which together take several milliseconds of a first compilation.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Generic, TypeVar, get_args, overload

Result = TypeVar("Result")
Rule = TypeVar("Rule", bound=Callable[..., object])


class Dispatched(Generic[Result]):
    """Decorates the rule for any class that has none."""

    def __init__(self, default: Callable[..., Result]) -> None:
        self.__doc__, self._default = default.__doc__, default
        self._rules: dict[type, Callable[..., Result]] = {}
        self._found: dict[type, Callable[..., Result]] = {}
        self._modules: list[str] = []

    def __call__(self, subject: object, *arguments: object) -> Result:
        rule = self._found.get(type(subject)) or self.rule_for(type(subject))
        return rule(subject, *arguments)

    @overload
    def register(self, given: type) -> Callable[[Rule], Rule]: ...
    @overload
    def register(self, given: Rule) -> Rule: ...
    def register(self, given: Callable[..., object]) -> object:
        """Decorate a rule: for a class, or else for those in its first annotation."""
        if isinstance(given, type):
            return lambda rule: self._add(rule, given)
        kinds = next(iter(given.__annotations__.values()))
        kinds = eval(kinds, given.__globals__) if isinstance(kinds, str) else kinds
        return self._add(given, *(get_args(kinds) or [kinds]))

    def _add(self, rule: Rule, *kinds: type) -> Rule:
        self._rules.update(dict.fromkeys(kinds, rule))  # type: ignore[arg-type]
        self._found.clear()
        return rule

    def has_more_in(self, package: str, *modules: str) -> None:
        """Name modules of rare rules. They are imported in turn when a class has no rule."""
        self._modules += (f"{package}.{module}" for module in modules)

    def rule_for(self, kind: type) -> Callable[..., Result]:
        for module in self._modules:
            if not self._rules.keys().isdisjoint(kind.__mro__):
                break
            importlib.import_module(module)
        rules = (self._rules[base] for base in kind.__mro__ if base in self._rules)
        self._found[kind] = rule = next(rules, self._default)
        return rule
