PYTHON ?= python3
BIN := .venv/bin

.PHONY: paper test benchmark

paper: .venv/ready
	$(BIN)/python -m ci_lib reproduce

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

benchmark: .venv/ready
	$(BIN)/python tests/benchmark.py training tricks rest photos precision

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
