PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Quarto would otherwise pick a Python of its own.
export QUARTO_PYTHON := $(CURDIR)/$(BIN)/python
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: report test lint install bench validation example-run

report: .venv/.compiled $(BIN)/quarto
	$(BIN)/quarto render reports/
	@echo "Open reports/_output/index.html"

test: install .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All that is needed to audit a local model and render its report.
install: .venv/.hf .venv/.compiled $(BIN)/quarto

bench: .venv/.hf .venv/.bench
	$(BIN)/python benchmarks/mixed_speed.py
	$(BIN)/python benchmarks/sensitivity_speed.py
	$(BIN)/python benchmarks/prefix_speed.py

validation: .venv/.base
	$(BIN)/python benchmarks/mixed_agreement.py
	$(BIN)/python benchmarks/error_rates.py

example-run: .venv/.hf
	$(BIN)/bias-collect run data/runs/identity

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bias-stats needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.hf .venv/.dev .venv/.bench: .venv/.%: .venv/.base
	$(INSTALL) ".[$*]"
	@touch $@

# The engine compiles on first use. Here it can say so; inside a page it would seem to hang.
.venv/.compiled: .venv/.base
	$(BIN)/python scripts/compile_engine.py
	@touch $@

$(BIN)/quarto: | .venv/.base
	scripts/install-quarto .venv
