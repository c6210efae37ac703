# make setup [GPU=1]          create .venv, with the command .venv/bin/synmorph
# make demo [TEST_MODELS=1]   build a small dataset in out/demo
# make test | lint | test-models

PYTHON ?= python3
OUT ?= out/demo
BIN := .venv/bin
PIP := $(BIN)/python -m pip
INSTALLED := .venv/installed

.PHONY: setup demo test test-models lint

setup: $(INSTALLED)
ifdef GPU
	sh docker/swap-faiss $(BIN)/python gpu
endif

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	sh docker/swap-faiss $(BIN)/python none
	$(PIP) install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: setup $(if $(TEST_MODELS),test-models)
	@$(BIN)/synmorph models pull || { \
		echo "On a closed network that has a package index, try: make demo TEST_MODELS=1" >&2; exit 1; }
	$(BIN)/synmorph build $(OUT) --preset demo

test-models: setup
	$(BIN)/python -m tests.fetch_models

test: test-models
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
