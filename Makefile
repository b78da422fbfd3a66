PYTHON ?= python3
SEED ?= 0
PLATFORMS ?= free-threaded windows nehalem aarch64
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# Each new process would otherwise compile our source again, which is no part of a user's time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint bench fuzz runtime platforms

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/python -m pytest -q -n auto -m "not slow"

test-slow: .venv/installed
	$(BIN)/python -m pytest -q -n auto -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/typecheck
	$(BIN)/python scripts/build_runtime.py --check

runtime: .venv/installed
	$(BIN)/python scripts/build_runtime.py

platforms: .venv/installed
	for name in $(PLATFORMS); do .ci/python-on $$name -m pytest -q -n auto -m "not slow" $(TESTS) || exit; done

bench: .venv/installed
	$(BIN)/python -m pip install -q -e ".[bench]"
	$(BIN)/python benchmarks/suite.py

fuzz: .venv/installed
	cd tests && ../$(BIN)/python -m fuzz.mlir $(SEED) 5000
	cd tests && ../$(BIN)/python -m fuzz $(SEED) 20000 --workers $(shell nproc)
	cd tests && ../$(BIN)/python -m fuzz $(SEED) 1000 --order 1 --workers $(shell nproc)
	cd tests && ../$(BIN)/python -m fuzz $(SEED) 200 --order 2 --workers $(shell nproc)
	cd tests && for mode in plain exits break; do ../$(BIN)/python -m exits $(SEED) 2000 --mode $$mode || exit; done
	cd tests && ../$(BIN)/python -m exits $(SEED) 100 --mode each

.venv/installed: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@
