PYTHON ?= python3
BIN := .venv/bin
VERSION := $(shell cat .python-version)
check = $(1) -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(VERSION)".split("."))))' \
  || { echo "$(1) is not Python $(VERSION) or later. $(2)" >&2; exit 1; }

.PHONY: paper test types all-tests quick browser benchmark

paper: .venv/ready
	$(BIN)/python -m ci_lib reproduce

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --jobs 2 --no-print-directory types all-tests

types: .venv/ready
	$(BIN)/mypy

all-tests: .venv/ready
	$(BIN)/pytest --numprocesses 2 --dist worksteal

quick: .venv/ready
	$(BIN)/pytest -m "not slow"

browser: .venv/browser
	$(BIN)/pytest tests/browser.py --numprocesses 2

.venv/browser: .venv/ready
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[browser]"
	touch $@

benchmark: .venv/ready
	$(BIN)/python tests/benchmark.py training tricks rest photos precision

# A .venv that works is never replaced, since its owner may have added to it.
.venv/ready: pyproject.toml constraints.txt .python-version
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || { \
	  $(call check,$(PYTHON),Name one that is: make PYTHON=python$(VERSION)); \
	  $(PYTHON) -m venv --clear .venv; }
	@$(call check,$(BIN)/python,Move or delete .venv so that make can set up a new one.)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
