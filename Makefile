PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint check benchmark-som benchmark-tcn-cnn benchmark-forecast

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

benchmark-tcn-cnn: $(INSTALLED)
	$(PYTHON) -m venv .peers/aeon
	.peers/aeon/bin/pip install --quiet aeon
	$(BIN)/pip install --quiet --no-deps --upgrade --target .peers/sb3 stable-baselines3
	OMP_NUM_THREADS=1 PYTHONPATH=.peers/sb3 $(BIN)/python scripts/tcn_cnn_speed.py
	$(BIN)/cloudvigil run papers/tcn-cnn-dqn --out runs/tcn-cnn-dqn
	$(BIN)/python scripts/tcn_cnn_minirocket.py runs/tcn-cnn-dqn --peer-python .peers/aeon/bin/python

benchmark-forecast: $(INSTALLED)
	$(BIN)/python scripts/forecast_peers.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
