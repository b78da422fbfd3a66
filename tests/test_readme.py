import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def output_of(script):
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_first_example_runs(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (script := tmp_path / "example.py").write_text(example)
    steps, module = output_of(script).split("\n", 1)
    assert 0 < int(steps) < 9_999
    assert "mhlo.while" in module


def test_demo_checks_each_function():
    assert output_of(ROOT / "examples" / "demo.py").count("matches NumPy") == 4
