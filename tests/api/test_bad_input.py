"""Input that is too large, damaged or oddly named."""

import re
import runpy
import textwrap

import numpy as np
import pytest
from support import strict
from support.platforms import as_file_name
from support.processes import run_script

from stridewise.ir.text import parse, to_text

CAPPED = """
import sys, numpy as np, stridewise as sw
from support import strict
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

def fibonacci(x, depth=40):
    return x if depth < 2 else fibonacci(x + 1, depth - 1) * fibonacci(x - 1, depth - 2)

def endless(x):
    return again(x + 1)

def again(x):
    return endless(x)

def unrolled(x):
    for item in (Ellipsis, None) * 5000:
        x = x + (item is None)
    return x

def nested(x):
    for a in (Ellipsis, None) * 500:
        for b in (Ellipsis, None) * 500:
            x = x * x
    return x

def doubling_calls(levels):
    type = "tensor<f32>"
    text = f"func.func private @f0(%x: {type}) -> {type} {{ %y = mhlo.negate %x : {type}"
    text += f"\\n return %y : {type} }}"
    for k in range(1, levels + 1):
        call = f"func.call @f{k - 1}(%{{}}) : ({type}) -> {type}"
        name = "@main" if k == levels else f"private @f{k}"
        text += f"\\nfunc.func {name}(%x: {type}) -> {type} {{ %y = {call.format('x')}\\n"
        text += f"%z = {call.format('y')}\\n return %z : {type} }}"
    return text

try:
    REQUEST
except (sw.TraceError, ValueError) as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("request_", "complaint"),
    [
        ("strict.jit(lambda x: fibonacci(x))(np.ones(3))", "over 50,000 ops"),
        ("strict.jit(nested)(np.ones(3))", "over 50,000 ops"),
        ("strict.jit(endless)(np.ones(3))", "calls itself too deeply"),
        ("strict.jit(unrolled)(np.ones(3))", "unrolled more than 1024 times"),
        ("sw.compile_mlir(doubling_calls(60))", "over 100,000 ops"),
        ("sw.compile_mlir('module {' * 100_000)", "nested too deeply"),
        ("sw.compile_mlir('#a = ' + '[' * 100_000)", "nested too deeply"),
        ("sw.compile_mlir('x' * (2**28 + 1))", "over 268,435,456 characters"),
    ],
)
@pytest.mark.slow
def test_past_a_limit_the_refusal_is_clear(request_, complaint, tmp_path):
    assert complaint in run_script(tmp_path, CAPPED.replace("REQUEST", request_))


NAMES = ['a"b', "a\nb", "größe", "a\\22 }\0", "@main(i32 %x) ; {0}"]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name, tmp_path):
    file = tmp_path / as_file_name(f"{name}.py")
    source = f"""
        def f(länge, **others):
            if länge[0] < 0:
                raise ValueError({name!r})
            return länge + others[{name!r}]
    """
    file.write_text(textwrap.dedent(source), "utf-8")
    function = runpy.run_path(str(file))["f"]
    function.__name__, keywords = name, {name: 2.0}
    compiled = strict.jit(function)
    np.testing.assert_array_equal(compiled(np.ones(3), **keywords), 3)
    with pytest.raises(ValueError, match=re.escape(name)):
        compiled(-np.ones(3), **keywords)
    lowered = compiled.lower(np.ones(3), **keywords)
    for stage in ("mhlo", "lhlo", "memref"):
        assert parse(text := lowered.text(stage)).name == name
        assert to_text(parse(text)) == text
    assert name not in lowered.text("llvm")
