"""A fuzzer of whole NumPy programs. `PYTHONPATH=tests python -m fuzz --help` shows its use."""
