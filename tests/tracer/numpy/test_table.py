import runpy
from pathlib import Path


def test_the_table_of_native_functions_is_current():
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts" / "numpy_table.py"))
    assert script["PAGE"].read_text() == script["page"](), "run scripts/numpy_table.py"
