"""The pytest plugin that decorates a suite's modules, in one of three modes.

plain: nothing is compiled, but NumPy's dispatchers are taken away as in the others.
default: as a user would do it.
eager: all that can be compiled is, whether or not that pays, and a module of the standard library
    is copied, so that it is traced as the user's own code is.
"""

import importlib
import json
import os
import random
import shutil
import sys
from pathlib import Path
from types import FunctionType

import numpy as np

import stridewise as sw
from stridewise import _regions, _versions

REQUEST = json.loads(os.environ["JUDGE"])
decorator = sw.jit if REQUEST["mode"] != "plain" else lambda function: function
jitted, failures, passed = {}, {}, []


def decorated(member, module):
    """One of NumPy's dispatchers is replaced by the function that it wraps."""
    if isinstance(member, staticmethod | classmethod):
        return type(member)(decorated(member.__func__, module))
    function = member.__wrapped__ if type(member) is type(np.sum) else member
    if type(function) is FunctionType and function.__globals__ is vars(module):
        jitted.setdefault(id(member), (member, decorator(function)))
    return jitted[id(member)][1] if id(member) in jitted else member


def replaced(item):
    if type(item) is tuple:
        return tuple(map(replaced, item))
    return jitted[id(item)][1] if id(item) in jitted else item


def decorate(module):
    classes = [x for x in vars(module).values() if getattr(x, "__module__", "") == module.__name__]
    for owner in (module, *(x for x in classes if isinstance(x, type))):
        for name, member in list(vars(owner).items()):
            if name != "__new__" and (new := decorated(member, module)) is not member:
                (setattr if owner is module else type.__setattr__)(owner, name, new)
    # Tables would have the decorated functions too, and code compares their items by identity.
    for table in (x for name, x in vars(module).items() if type(x) is dict and name.isupper()):
        table.update({key: replaced(item) for key, item in table.items()})
    package = module.__name__.partition(".")[0]
    for other in [each for name, each in sys.modules.items() if name.partition(".")[0] == package]:
        names = vars(other)
        names.update({name: jitted[id(x)][1] for name, x in names.items() if id(x) in jitted})


def load(name):
    module = importlib.import_module(name)
    if REQUEST["mode"] == "eager" and name in sys.stdlib_module_names:
        shutil.copy(module.__file__, Path.cwd())
        del sys.modules[name]
        importlib.invalidate_caches()
        module = importlib.import_module(name)
    return module


def pytest_configure():
    if REQUEST["mode"] == "eager":
        _versions.Versions._pays = _regions.RegionVersions._pays = lambda self, recording: True
        _regions._LONGEST_WAIT = 0
    for name in REQUEST["modules"]:
        decorate(load(name))
    # SciPy's tests look its functions up in this.
    table = getattr(sys.modules.get("scipy._lib._array_api"), "xp_capabilities_table", {})
    table.update({new: table[old] for old, new in jitted.values() if old in table})


def pytest_collectreport(report):
    if report.failed:
        failures["collection"] = report.longreprtext[-3000:]


def pytest_collection_modifyitems(items):
    chance = random.Random(REQUEST["seed"])
    items[:] = [item for item in items if chance.random() < REQUEST["share"]]


def pytest_runtest_logreport(report):
    if report.failed:
        failures[report.nodeid] = report.longreprtext[-3000:]
    elif report.passed and report.when == "call":
        passed.append(report.nodeid)


def pytest_sessionfinish(session):
    functions = (each for _, each in jitted.values() if hasattr(each, "cache_info"))
    compiles = sum(function.cache_info().compiles for function in functions)
    verdict = json.dumps([failures, len(passed), compiles])
    Path(session.config.rootpath, "verdict.json").write_text(verdict)
