PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup

.PHONY: conformance test test-full test-slow test-kind test-cgroup-v2 lint bench catalogue

conformance: .venv/installed
	$(BIN)/gpu-conformance run --target reference --profile core,dra -n 2

test: .venv/installed
	$(PYTEST) -m "not slow and not kind"

test-full: test test-slow test-kind

test-slow: .venv/installed
	$(PYTEST) -m "slow and not alone"
	$(BIN)/pytest -m alone

test-kind: .venv/installed
	$(BIN)/python -m tests.engine $(PYTEST) -m kind

test-cgroup-v2: .venv/installed
	$(BIN)/python -m tests.cgroup_v2

bench: .venv/installed
	$(BIN)/python -m tests.bench --fixed="$(FIXED)" --buggy="$(BUGGY)" $(MEASURES)

catalogue: .venv/installed
	$(BIN)/gpu-conformance list --markdown >docs/catalogue.md

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
