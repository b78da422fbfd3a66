"""The code in the README, the docs and the examples runs."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import matplotlib.image
import pytest
from support.c import COMPILER, EMULATOR
from support.processes import run, run_script

from stridewise._pipeline import Lowered
from stridewise.ir.target import Target

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
IMPORTS = "import numpy as np\nimport stridewise as sw\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize(
    "page", [each for each in PAGES if blocks(each, "python")], ids=lambda page: page.name
)
def test_a_pages_python_runs(page, tmp_path):
    code = "\n".join([IMPORTS, *blocks(page, "python"), "print('the end')"])
    assert run_script(tmp_path, code, cwd=tmp_path).endswith("the end\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_walk_through_a_split_function_is_current(tmp_path):
    def without_times(text):
        return re.sub(r" *[\d.]+ (s|ms|us)\b( +\d+%)?", "", text)

    page = ROOT / "docs" / "tracing.md"
    (script := tmp_path / "heat.py").write_text("".join(blocks(page, "python")))
    done = run(script)
    shown = blocks(page, "text")
    assert len(shown) == 4
    for piece in re.split(r"\n|\.\.\.", without_times("".join(shown))):
        assert piece in without_times(done.stdout), done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="the page is written for a POSIX shell")
def test_the_command_line_page_does_what_it_says(tmp_path):
    page = ROOT / "docs" / "command-line.md"
    (tmp_path / "work.py").write_text(blocks(page, "python")[0])
    (tmp_path / "main.c").write_text(blocks(page, "c")[0])
    python, compiler = shlex.quote(sys.executable), shlex.join(COMPILER)
    commands = f"""
        set -euo pipefail
        python() {{ {python} "$@"; }}
        stridewise() {{ python -m stridewise "$@"; }}
        cc() {{ command {compiler} "$@"; }}
    """ + "".join(blocks(page, "sh")).replace("./main", shlex.join([*EMULATOR, "./main"]))
    settings = os.environ | {"STRIDEWISE_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(
        ["bash", "-c", commands], cwd=tmp_path, env=settings, text=True
    )
    assert "\n5 13\n" in printed


def test_the_walk_through_the_stages_is_current(tmp_path):
    page = ROOT / "docs" / "architecture.md"
    (script := tmp_path / "walk.py").write_text(blocks(page, "python")[0])
    traced = runpy.run_path(str(script))["lowered"]
    target = Target("x86_64-unknown-linux-gnu", "haswell", "+avx2")
    lowered = Lowered(traced._mhlo, traced._signature, target)
    shown = zip(("mhlo", "lhlo", "loops", "llvm"), blocks(page, "(?:mlir|llvm)"), strict=True)
    for stage, excerpt in shown:
        for piece in re.split(r"\n|\.\.\.", excerpt):
            assert piece.strip() in lowered.text(stage), stage


@pytest.mark.parametrize(
    ("name", "printed"), [("demo", "matches NumPy"), ("check_function", "agrees")]
)
def test_an_example_runs(name, printed):
    done = run(ROOT / "examples" / f"{name}.py")
    assert printed in done.stdout, done.stderr


def test_the_simulation_draws_a_pattern(tmp_path):
    done = run(ROOT / "examples" / "reaction_diffusion.py", picture := tmp_path / "pattern.png")
    assert done.returncode == 0, done.stderr
    assert matplotlib.image.imread(picture)[..., 0].std() > 0.1


def test_the_inversion_recovers_the_speeds(tmp_path):
    done = run(ROOT / "examples" / "wave_inversion.py", picture := tmp_path / "speeds.png")
    assert int(re.findall(r"within (\d+)%", done.stdout)[0]) < 15, done.stderr
    assert picture.exists()
