PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# An editable install holds a copy of the migrations, so a change to them means installing again.
INPUTS := pyproject.toml constraints.txt $(wildcard alembic/*.py alembic/versions/*.py)

.PHONY: install serve demo test lint pytest quick bench soak load

install: .venv/installed

serve: .venv/installed
	$(BIN)/nextbest serve

demo: .venv/installed
	$(BIN)/nextbest demo

test: lint pytest

# Three on two cores, as many tests wait for leases and restarts.
pytest: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

# For use while writing.
quick: ARGS = tests/spec tests/optimize/test_contracts.py tests/optimize/test_botorch.py \
	tests/api/test_ask.py tests/api/test_tell.py tests/api/test_studies.py tests/worker/test_rounds.py
quick: pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-version 3.10 --cache-dir .mypy_cache/client clients/python/nextbest_client
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m tests.faults.soak $(ARGS)

load: .venv/installed-dev
	$(BIN)/python -m benchmarks load $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(INPUTS) | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-%: $(INPUTS) | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@ .venv/installed
