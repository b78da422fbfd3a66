"""Running Python in another process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path


def run(*arguments, cwd=None, input=None, timeout=120, **environment):
    environment.setdefault("PYTHONPATH", Path(__file__).parents[1])
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        cwd=cwd,
        input=input,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )


def run_script(folder, text, *arguments, **options):
    """What a script prints. It must succeed."""
    (script := folder / "script.py").write_text(textwrap.dedent(text), "utf-8")
    done = run(script, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
