# make setup                  create .venv, with the command .venv/bin/synmorph; it serves a GPU too
# make demo [TEST_MODELS=1]   build a small dataset in out/demo
# make test | lint | test-models

PYTHON ?= python3
OUT ?= out/demo
BIN := .venv/bin
PIP := $(BIN)/python -m pip
INSTALLED := .venv/installed

.PHONY: setup demo test test-models lint

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@# FAISS's two builds share their files, so a GPU build must go before the CPU build is installed.
	@if $(PIP) show --quiet faiss-gpu 2>/dev/null; then $(PIP) uninstall --quiet --yes faiss-gpu faiss-cpu; fi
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
