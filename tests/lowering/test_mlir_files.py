"""Each `.mlir` file below this folder is a test of the pass that it is named after.

Its `RUN` line has the options of `stridewise opt`, and its `CHECK` lines are FileCheck's. Modules
that are separated by `// -----` are run in turn. A `LOWER` line names thresholds to lower as the
fuzzer does.
"""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from filecheck.matcher import Matcher
from filecheck.options import Options
from fuzz import thresholds

from stridewise.backends import reference
from stridewise.ir.target import Target
from stridewise.ir.text import parse, to_text
from stridewise.ir.types import Tensor
from stridewise.ir.verify import verify
from stridewise.lowering.pipeline import NAMED, STAGES, run_pass, without_derivatives

FILES = sorted(Path(__file__).parent.rglob("*.mlir"))
AVX2 = Target("x86_64-unknown-linux-gnu", "haswell", "+avx2")


def transformed(module, names):
    function = parse(module)
    for each in itertools.chain(*map(NAMED.get, names)):
        verify(function := run_pass(each, function, AVX2))
    return function


def results_of(function):
    random, types = np.random.default_rng(0), [each.type for each in function.body.arguments]
    arguments = [random.integers(1, 9, each.shape).astype(each.element.dtype) for each in types]
    return reference.interpret(function, *map(np.asarray, arguments))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_pass(file, tmp_path):
    text, printed = file.read_text(), tmp_path / "printed.mlir"
    names = re.findall(r"--pass (\S+)", re.search("// RUN: .*", text)[0])
    assert file.stem in names
    with thresholds.lowering(" ".join(re.findall("// LOWER: (.*)", text)).split()):
        modules = {module: transformed(module, names) for module in text.split("// -----")}
    printed.write_text("".join(map(to_text, modules.values())))
    assert Matcher.from_opts(Options(str(file), str(printed))).run() == 0
    for module, function in modules.items():
        is_on_tensors = all(isinstance(each.type, Tensor) for each in function.body.arguments)
        if is_on_tensors and function.roles == (before := parse(module)).roles:
            np.testing.assert_equal(results_of(function), results_of(without_derivatives(before)))


def test_every_pass_has_a_file():
    names = {each.name for each in itertools.chain(*STAGES.values())}
    assert names <= {file.stem for file in FILES}
