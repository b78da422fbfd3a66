"""Finding a function's own lines in its file."""

import ast
import runpy

import pytest

from stridewise.tracer.syntax.source import definition_of

BODIES = [
    "    y = x\n# A comment.\n\n    return y\n",
    "    return (x,\n1\n)\n",
    '    return x, """\nat the margin\n"""\n',
    "    return x\n    x = \\\n2\n",
    "    def inner():\n        return x\n    return inner\n",
]


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("after", ["", "other = [\n    1,\n]\n"])
def test_lines_at_the_margin_do_not_cut_a_function_short(body, after, tmp_path):
    source = f"@(lambda f: f\n)\ndef f(\nx,\n):\n{body}"
    (path := tmp_path / "module.py").write_text(source + after)
    found = definition_of(runpy.run_path(str(path))["f"].__code__)
    assert ast.dump(found.node) == ast.dump(ast.parse(source).body[0])
