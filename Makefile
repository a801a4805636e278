PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test lint stubs constraints

demo: $(READY)
	$(BIN)/postroom demo image-upload

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code
	$(BIN)/python scripts/generate_stubs.py --check

stubs: $(READY)
	$(BIN)/python scripts/generate_stubs.py

# Pins what is installed now.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
