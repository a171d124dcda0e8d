# Each target sets up .venv first if it has to.
PYTHON ?= python3
BIN := .venv/bin
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/streamagg/tools

.PHONY: demo quick test lint chaos kafka tools install

demo: install
	$(BIN)/streamagg demo

# For the inner loop: no servers, and no training.
QUICK := tests/test_layout.py tests/contract tests/journal tests/engine tests/files tests/released \
	tests/store/test_blob.py tests/store/test_store.py tests/formats/test_evolution.py \
	tests/api/test_frames.py tests/api/test_docstrings.py --ignore tests/engine/test_determinism.py

quick: install
	$(BIN)/pytest --quiet --numprocesses 2 $(QUICK)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: install
	$(BIN)/python -m benchmarks.chaos

# NODES=3 starts a cluster.
kafka: install
	$(BIN)/python -m services.kafka --nodes $(or $(NODES),1)

# The servers and programs that tests need and Debian lacks.
tools: $(TOOLS)/bin/weed

$(TOOLS)/bin/weed:
	@command -v micromamba >/dev/null || { echo "make tools needs micromamba" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(TOOLS) --channel conda-forge seaweedfs=4.18 \
		etcd=3.4 kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4.2 docker-compose=5

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("streamagg needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	@echo "Installing. torch is a large download, so the first time takes some minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test,lint]'
	touch $@
