PYTHON ?= python3
BIN := .venv/bin
IN_TIME := tests/motion tests/events tests/io tests/running tests/test_docs.py tests/api

.PHONY: demo test lint tests-in-time tests-of-stills docs bench

demo: .venv/.core
	$(BIN)/bipole crowding resnet50 grouping+resnet50 --configs demo --layers layer2.3 --out results/demo

# Two jobs on one thread each finish sooner than one on two, as Numba compiles on one.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(MAKE) --jobs 2 --output-sync tests-in-time tests-of-stills lint

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

tests-in-time:
	$(BIN)/pytest $(IN_TIME)

tests-of-stills:
	$(BIN)/pytest $(addprefix --ignore=,$(IN_TIME))

docs: .venv/.dev
	$(BIN)/mkdocs serve

bench: .venv/.bench
	$(BIN)/python -m benchmarks.commands --write

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/.bench: .venv/.dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	touch $@
