import html
import json
import os
import re
import runpy
import shutil
import subprocess
import warnings

import numpy as np
import pytest
from support import strict

MATRIX = np.random.default_rng(0).random((400, 400))
MODE = "fast"


def simulate(u, steps):
    weights = np.exp(-u)
    for _ in range(steps):
        u[1:] += weights[1:] * u[:0:-1]
    u[0, :2] = u[1, :2]
    return np.percentile(u, 90), u.T.reshape(-1)[::7].sum()


def entry(text, title):
    return re.search(rf"^ *{title}: .*(\n +\S+\.py:\d+ .*)*", text, re.MULTILINE)[0]


def test_it_names_kernels_temporaries_and_host_calls_by_their_lines():
    u = MATRIX.copy()
    compiled = strict.jit(simulate)
    text = str(compiled.explain(u, 3))
    assert re.search(r"float64\[399, 400\]; vectorized, .*; threaded", entry(text, "Kernel 1"))
    assert "weights = np.exp(-u)" in entry(text, "Kernel 1")
    assert "read inside a later loop" in entry(text, "Temporary 1")
    assert "for _ in range(steps)" in entry(text, "Loop 1")
    assert "has yet to read" in entry(text, "Temporary 2")
    assert "u[1:] +=" in entry(text, "Copy 1")
    assert "not vectorized; not threaded" in text
    assert "numpy.percentile" in entry(text, "Host call 1")
    assert compiled.cache_info().compiles == 0
    np.testing.assert_array_equal(u, MATRIX)


def test_a_copied_argument_and_a_method_are_explained():
    class Model:
        @strict.jit
        def step(self, x):
            return x + 1

    assert "byte-swapped" in entry(str(Model().step.explain(MATRIX.astype(">f8"))), "Copy 1")


def test_each_recompilation_has_its_guard(monkeypatch):
    @strict.jit
    def f(x, options):
        return x * 2 if MODE == "fast" and options["on"] and len(x) > 2 else x + 0

    f(np.ones(4), {"on": True})
    f(np.ones(5), {"on": True})
    f(np.ones(1), {"on": True})
    f(np.ones(1), {"on": False})
    monkeypatch.setitem(globals(), "MODE", "exact")
    f(np.ones(1), {"on": False})
    history = str(f.explain(np.ones((2, 2)), {"on": False})).split("\n\n")[-1].splitlines()
    assert history[0].endswith("`x` was float64[4], and is now float64[5]")
    assert re.search(r"another path at .*test_explain.py:\d+$", history[1])
    assert history[2].endswith("`options['on']` was True, and is now False")
    assert history[3] == "Compilation 5 was needed as `MODE` was 'fast', and is now 'exact'"
    assert history[4].startswith("This call would compile again, as `x` was float64[?]")


def test_a_function_that_keeps_recompiling_warns_once():
    f = strict.jit(lambda x, name: x + len(name))
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [f(1, "a" * k) for k in range(20)] == list(range(1, 21))
    (warning,) = caught
    assert "`name` was 'aaa" in str(warning.message)
    assert warning.filename == __file__


HOSTILE = """import numpy as np
def f(x):
    y = np.exp(x)  # </pre><script>document.title = "broken"</script><img src=x> & $panels é
    return y.sum(axis=0)
"""
CLICKS = """<script>
const marked = (id) => all(`#${id} .marked`).map((each) => each.textContent);
const line = all("[data-line]").find((each) => each.textContent.includes("np.exp"));
const before = marked("mhlo");
line.click();
all("[data-stage]").find((each) => each.textContent === "lhlo").click();
document.body.dataset.seen = JSON.stringify({
  before, title: document.title, source: line.textContent, images: all("img").length,
  shown: all("pre").filter((each) => each.offsetParent).map((each) => each.id),
  marks: Object.fromEntries(["findings", "mhlo", "lhlo", "loops"].map((id) => [id, marked(id)])),
});
</script>"""


def test_choosing_a_line_in_a_browser_marks_its_ops(tmp_path):
    if not (browser := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    (source := tmp_path / '<b>"work".py').write_text(HOSTILE)
    explanation = strict.jit(runpy.run_path(str(source))["f"]).explain(MATRIX)
    explanation.save(page := tmp_path / "page.html")
    saved = page.read_text()
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', explanation._repr_html_())[1]) == saved
    assert not re.search(r"<(link|script|img)[^>]*(src|href)", saved)
    page.write_text(saved + CLICKS)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    done = subprocess.run(
        [browser, *flags, page.as_uri()], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', done.stdout)[1]))
    assert seen["title"].startswith("f: 1 kernel")
    assert seen["source"] == "3" + HOSTILE.splitlines()[2]
    assert (seen["before"], seen["images"], seen["shown"]) == ([], 0, ["lhlo"])
    for stage, op in (
        ("findings", "Kernel 1"),
        ("mhlo", "exponential"),
        ("lhlo", "exponential"),
        ("loops", "math.exp"),
    ):
        assert any(op in line for line in seen["marks"][stage]), stage
    assert not any("reduce" in line for line in seen["marks"]["mhlo"])
