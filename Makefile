PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint check benchmark-som

demo: $(INSTALLED)
	$(BIN)/cloudvigil demo --overwrite

test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadscope

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

check: $(INSTALLED)
	$(BIN)/cloudvigil check configs/smoke/*.yaml

# TSB-AD needs numpy 1, and only its metrics are used, so the peers live apart.
benchmark-som: $(INSTALLED)
	$(PYTHON) -m venv .peers
	.peers/bin/pip install --quiet 'numpy<2' scikit-learn minisom==2.3.6
	.peers/bin/pip install --quiet --no-deps TSB-AD==1.5
	$(BIN)/python scripts/som_peers.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
