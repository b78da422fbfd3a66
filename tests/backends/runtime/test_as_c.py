"""The pool and the allocator as C programs. Sanitizers see what x86's strong memory order hides."""

import sys
from pathlib import Path

import pytest
from support.c import EMULATOR, compile_c, run_program

from stridewise.backends.cpu import runtime

HAS_SANITIZERS = sys.platform != "win32" and not EMULATOR
CHECKS = ["-fsanitize=thread", "-fsanitize=address,undefined"] if HAS_SANITIZERS else ["-O2"]
# On Linux, the second is the code that macOS runs.
SYSTEMS = ["-UPLAIN_POSIX", "-DPLAIN_POSIX"] if sys.platform == "linux" else ["-UPLAIN_POSIX"]


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", ["pool", "allocator"])
def test_under_stress(name, check, system, tmp_path):
    source, program = Path(__file__).with_name(f"{name}.c"), tmp_path / "program.exe"
    options = "-O1", "-g", check, "-fno-sanitize-recover=all", system
    compile_c(*options, f"-I{Path(runtime.__file__).parent}", source, "-o", program)
    assert run_program(program) == "passed\n"
