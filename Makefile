# Each target sets up .venv first if it has to.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kafka install

demo: install
	$(BIN)/streamagg demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# NODES=3 starts a cluster.
kafka: install
	$(BIN)/python -m services.kafka --nodes $(or $(NODES),1)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("streamagg needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	@echo "Installing. torch is a large download, so the first time takes some minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test,lint]'
	touch $@
