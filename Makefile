PYTHON ?= python3
BIN := .venv/bin
SUPPORTED := -c 'import sys; sys.exit(sys.version_info < (3, 11))'

.PHONY: paper test quick browser benchmark

paper: .venv/ready
	$(BIN)/python -m ci_lib reproduce

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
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

# A .venv that works is kept, with whatever its owner has added to it. Any other is made anew.
.venv/ready: pyproject.toml constraints.txt
	@{ $(BIN)/python $(SUPPORTED) && $(BIN)/python -m pip --version; } >/dev/null 2>&1 || { \
	  $(PYTHON) $(SUPPORTED) || { echo "$(PYTHON) is not Python 3.11 or later." \
	    "Name one that is, as in: make PYTHON=python3.12" >&2; exit 1; }; \
	  $(PYTHON) -m venv --clear .venv; }
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
