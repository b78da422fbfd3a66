"""The C compiler. Under emulation, CC names a cross compiler, and EMULATOR runs what it makes."""

import os
import shlex
import subprocess
import sys

EMULATOR = shlex.split(os.environ.get("EMULATOR", ""))
COMPILER = shlex.split(os.environ.get("CC", "gcc" if sys.platform == "win32" else "cc"))


def compile_c(*arguments):
    libraries = [] if "-c" in arguments else ["-lm", "-pthread"]
    done = subprocess.run([*COMPILER, *arguments, *libraries], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_program(path):
    done = subprocess.run([*EMULATOR, path], capture_output=True, encoding="utf-8", timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
