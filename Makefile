PYTHON ?= python3
BIN := .venv/bin

.PHONY: conformance test test-full lint

conformance: .venv/installed
	$(BIN)/gpu-conformance run --target reference --profile seeds -n 2

test: .venv/installed
	$(BIN)/pytest -m "not slow"

test-full: .venv/installed
	$(BIN)/pytest $(TESTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
