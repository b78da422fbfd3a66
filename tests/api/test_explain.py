import html
import json
import os
import re
import runpy
import shutil
import subprocess

import numpy as np
import pytest
from support import strict
from support.explanations import line_of, section
from support.platforms import as_file_name

import stridewise as sw

MATRIX = np.random.default_rng(0).random((400, 400))
MODE = "fast"


def simulate(u, steps):
    weights = np.exp(-u)
    for _ in range(steps):
        u *= weights
    u[1:] += 0.5 * u[:0:-1]
    u[0, :2] = u[1, :2]
    return np.nanpercentile(u, 90), u.T.reshape(-1)[::7].sum()


def entry(text, title):
    return re.search(rf"^ *{title}: .*(\n +\S+\.py:\d+ .*)*", text, re.MULTILINE)[0]


def test_it_names_kernels_temporaries_and_host_calls_by_their_lines():
    u = MATRIX.copy()
    compiled = strict.jit(simulate)
    text = str(compiled.explain(u, 3))
    assert re.search(r"float64\[400, 400\]; vectorized, .*; threaded", entry(text, "Kernel 1"))
    assert "weights = np.exp(-u)" in entry(text, "Kernel 1")
    assert "read inside a later loop" in entry(text, "Temporary 1")
    assert "for _ in range(steps)" in entry(text, "Loop 1")
    assert "has yet to read" in entry(text, "Temporary 2")
    assert "u[1:] +=" in entry(text, "Copy 1")
    assert "not vectorized; not threaded" in text
    assert "numpy.nanpercentile" in entry(text, "Host call 1")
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


def test_a_function_that_keeps_recompiling_warns_once(caplog):
    f = strict.jit(lambda x, name: x + len(name))
    assert [f(1, "a" * k) for k in range(20)] == list(range(1, 21))
    (warning,) = caplog.records
    assert "`name` was 'aaa" in warning.getMessage()


def test_a_whole_function_is_one_range_with_its_copies():
    text = str(sw.jit(simulate).explain(MATRIX.copy(), 3))
    lines = f"{line_of(simulate, 'def')}-{line_of(simulate, 'return')}"
    assert section(text, "Compiled") == [f"test_explain.py:{lines}  the whole function"]
    assert section(text, "Copies")[0].startswith(f"test_explain.py:{line_of(simulate, '+=')}  ")
    assert "Breaks" not in text
    assert text.index("Copies") < text.index("Kernel 1")


def smooth(u, steps, log):
    start = np.exp(-u)
    log.append(json.dumps("start"))
    for step in range(steps):
        u[1:] += 0.5 * start[:-1]
        peak = np.abs(u).max()
        log.append(json.dumps(step))
    if steps < 0:
        u *= 2
    return peak


def test_before_a_call_a_split_function_is_traced_up_to_its_first_break(caplog):
    f, u, log = sw.jit(smooth), MATRIX.copy(), []
    text = str(f.explain(u, 3, log))
    assert text.startswith("smooth: 1 region, with 1 kernel")
    place, why = section(text, "Breaks")
    assert (
        place == f'test_explain.py:{line_of(smooth, "log.append")}  log.append(json.dumps("start"))'
    )
    assert why == "`json.dumps` cannot be compiled. Move it out of the inner loops."
    assert section(text, "Waiting")[0].startswith(f"test_explain.py:{line_of(smooth, 'np.exp')}")
    assert section(text, "Not reached yet")[0].endswith(f"-{line_of(smooth, 'u *= 2')}")
    assert "exponential" in f.lower(u, 3, log).text("mhlo")
    assert (log, f.cache_info().compiles, caplog.records) == ([], 0, [])
    np.testing.assert_array_equal(u, MATRIX)


def test_after_a_call_it_shows_the_regions_that_were_reached():
    f, u, log = sw.jit(smooth), MATRIX.copy(), []
    f(u, 3, log)
    before, info = u.copy(), f.cache_info()
    text = str(f.explain(u, 3, log))
    (compiled,) = section(text, "Compiled")
    assert compiled.startswith(f"test_explain.py:{line_of(smooth, '+=')}-")
    lines = f"{line_of(smooth, 'log.append')}, {line_of(smooth, 'dumps(step)')}"
    assert section(text, "Breaks")[0] == f"test_explain.py:{lines}"
    assert "u[1:] += 0.5" in text[text.index("Region 2, ") :]
    assert (len(log), f.cache_info()) == (4, info)
    np.testing.assert_array_equal(u, before)


def test_a_region_stops_waiting_once_it_has_paid():
    @sw.jit
    def f(x):
        y = np.exp(x)
        json.dumps(1)
        return y

    f(MATRIX)
    assert "region 1" in section(str(f.explain(MATRIX)), "Waiting")[0]
    while not f.cache_info().compiles:
        f(MATRIX)
    text = str(f.explain(MATRIX))
    assert "region 1" in section(text, "Compiled")[0]
    assert "Waiting" not in text


@pytest.mark.parametrize(("stage", "comment"), [("mhlo", "//"), ("llvm", ";"), ("asm", "#")])
def test_lower_gives_each_region_under_a_comment(stage, comment):
    (f := sw.jit(smooth))(MATRIX.copy(), 3, [])
    lowered = f.lower(MATRIX.copy(), 3, [])
    texts = lowered.text(stage).split(f"{comment} -----\n")
    assert len(texts) == len(lowered.regions) >= 2
    assert texts[1].startswith(f"{comment} Region 2: smooth, from line {line_of(smooth, '+=')}\n")
    assert texts[1].endswith(lowered.regions[1].text(stage))
    with pytest.raises(ValueError, match="unknown stage"):
        lowered.text("machine")


def test_a_split_helpers_regions_are_named_after_it():
    def helper(x):
        y = np.exp(x) + 1
        json.dumps(1)
        return y

    @sw.jit
    def f(x):
        json.dumps(0)
        for _ in range(3):
            y = helper(x)
        return y

    f(MATRIX)
    text = str(f.explain(MATRIX))
    first = line_of(helper, "np.exp")
    assert section(text, "Compiled") == [f"test_explain.py:{first}  region 1, in `helper`"]
    assert str(first + 1) in section(text, "Breaks")[0]


def test_a_generator_is_explained_by_its_yield():
    @sw.jit
    def waves(x):
        for _ in range(3):
            x = np.sin(x) + 1
            yield x

    assert "Not reached yet" in str(waves.explain(MATRIX))
    list(waves(MATRIX))
    text = str(waves.explain(MATRIX))
    assert section(text, "Compiled") == [f"test_explain.py:{line_of(waves, 'np.sin')}  region 1"]
    place, why = section(text, "Breaks")
    assert place.endswith("yield x")
    assert why.startswith("`yield` hands control")


def test_a_function_without_source_says_so(tmp_path):
    exec("def f(x):\n    return x + 1", namespace := {})
    f = sw.jit(namespace["f"])
    before = str(f.explain(MATRIX))
    f(MATRIX)
    explanation = f.explain(MATRIX)
    assert str(explanation) == before
    assert before.startswith("f: nothing is compiled\n")
    assert "source of `f` cannot be read" in section(before, "Breaks")[1]
    assert f.lower(MATRIX).regions == []
    assert f.lower(MATRIX).text("mhlo").startswith("// No region")
    explanation.save(page := tmp_path / "page.html")
    assert "cannot be read" in page.read_text("utf-8")


def test_the_summary_of_a_long_function_fits_a_screen_and_loses_no_break(tmp_path):
    names = [f"opaque{k}" for k in range(20)]
    loop = "    for k in range(2):\n        json.dumps(k)\n"
    classes = "".join(f"    x = np.exp(-x)\n    class {name}: pass\n" for name in names)
    (source := tmp_path / "long.py").write_text(
        f"import json, numpy as np\ndef f(x):\n{classes}{loop}"
    )
    (f := sw.jit(runpy.run_path(str(source))["f"]))(MATRIX)
    text = str(f.explain(MATRIX))
    assert text[: text.index("Region 1, ")].count("\n") <= 40
    assert section(text, "Breaks")[0].endswith("json.dumps(k)")
    assert all(f"class {name}:" in text for name in names)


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
  marks: Object.fromEntries(["details", "mhlo", "lhlo", "loops"].map((id) => [id, marked(id)])),
});
</script>"""


def test_a_breaks_line_and_cause_stay_text_in_the_page(tmp_path):
    code = "def f(x):\n    class A: pass  # <img src=x>\n    return eval('x') # <img src=y>\n"
    (source := tmp_path / as_file_name("<img>.py")).write_text(code)
    f = sw.jit(runpy.run_path(str(source))["f"])
    f.__wrapped__.__name__ = "<img src=z>"
    f(MATRIX)
    for explanation in (f.explain(MATRIX), f.profile(MATRIX)):
        explanation.save(page := tmp_path / "page.html")
        assert "&lt;img src=y&gt;" in page.read_text("utf-8")
        assert "<img" not in page.read_text("utf-8")


def test_choosing_a_line_in_a_browser_marks_its_ops(tmp_path):
    if not (browser := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    (source := tmp_path / as_file_name('<b>"work".py')).write_text(HOSTILE)
    explanation = strict.jit(runpy.run_path(str(source))["f"]).explain(MATRIX)
    explanation.save(page := tmp_path / "page.html")
    saved = page.read_text("utf-8")
    assert html.unescape(re.search(r'srcdoc="([^"]*)"', explanation._repr_html_())[1]) == saved
    assert not re.search(r"<(link|script|img)[^>]*(src|href)", saved)
    page.write_text(saved + CLICKS, "utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    done = subprocess.run(
        [browser, *flags, page.as_uri()], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', done.stdout)[1]))
    assert seen["title"].startswith("f: 1 kernel")
    assert seen["source"] == "3" + HOSTILE.splitlines()[2]
    assert (seen["before"], seen["images"], seen["shown"]) == ([], 0, ["lhlo"])
    for stage, op in (
        ("details", "Kernel 1"),
        ("mhlo", "exponential"),
        ("lhlo", "exponential"),
        ("loops", "math.exp"),
    ):
        assert any(op in line for line in seen["marks"][stage]), stage
    assert not any("reduce" in line for line in seen["marks"]["mhlo"])
