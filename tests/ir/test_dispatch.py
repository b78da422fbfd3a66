"""Functions with a rule for each class, and the rules that are imported on demand."""

import importlib
import subprocess
import sys

import pytest

from stridewise.backends.cpu.codegen import main
from stridewise.ir.support.dispatch import Dispatched
from stridewise.lowering.emit.routines import run_routine


def test_the_nearest_base_class_gives_the_rule():
    @Dispatched
    def kind(thing):
        return "other"

    @kind.register
    def _(thing: "int | float"):
        return "number"

    assert [kind(x) for x in (True, 1.0, "")] == ["number", "number", "other"]
    kind.register(bool)(lambda thing: "bool")
    assert [kind(x) for x in (True, 1)] == ["bool", "number"]


@pytest.mark.parametrize("function", [main.emit, run_routine], ids=["emit", "run_routine"])
def test_no_rule_hides_one_that_is_imported_later(function):
    for module in function._modules:
        importlib.import_module(module)
    rules = function._rules
    late = [kind for kind, rule in rules.items() if rule.__module__ in function._modules]
    assert late
    for kind in late:
        assert len({rules[base].__module__ for base in kind.__mro__ if base in rules}) == 1


def test_a_search_compiles_before_any_routine_has():
    script = (
        "import numpy as np, stridewise as sw\n"
        "search = sw.jit(lambda table, keys: np.searchsorted(table, keys), fallback=False)\n"
        "assert search(np.arange(9.0), np.full((2, 2), 2.5)).tolist() == [[3, 3], [3, 3]]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
