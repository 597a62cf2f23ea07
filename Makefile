PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .peers/.installed
# The rest of configs/gate needs data that must be downloaded by hand.
GATE ?= configs/gate/servers.yaml

.PHONY: demo test floors notebooks lint check check-real data benchmark-speed benchmark-minirocket benchmark-forecast

demo: $(INSTALLED)
	$(BIN)/cloudvigil demo --overwrite

# The live tests run on their own, since one of them loads every core.
test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadscope -m 'not live' --ignore tests/test_notebooks.py
	$(BIN)/pytest -m live tests/live

floors: $(INSTALLED)
	PATH="$$PATH:$(CURDIR)/$(BIN)" PYTHON=$(PYTHON) scripts/check_floors.sh

notebooks: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4 tests/test_notebooks.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

check: $(INSTALLED)
	$(BIN)/cloudvigil check configs/smoke/*.yaml

check-real: $(INSTALLED)
	$(BIN)/cloudvigil check $(GATE) --junit runs/check-real.xml

data: $(INSTALLED)
	for name in smd asd nab-cloudwatch; do $(BIN)/cloudvigil data fetch $$name || exit; done

benchmark-speed: $(INSTALLED) $(PEERS)
	$(BIN)/python scripts/speed

benchmark-minirocket: $(INSTALLED) $(PEERS)
	$(BIN)/cloudvigil run papers/tcn-cnn-dqn --out runs/tcn-cnn-dqn
	$(BIN)/python scripts/tcn_cnn_minirocket.py runs/tcn-cnn-dqn --peer-python .peers/main/bin/python

benchmark-forecast: $(INSTALLED)
	$(BIN)/python scripts/forecast_peers.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# TSB-AD needs numpy 1, and only its metrics are used, so it lives apart from the other peers.
$(PEERS): scripts/speed/peers.txt
	$(PYTHON) -m venv .peers/main .peers/numpy1
	.peers/main/bin/pip install --quiet --requirement $<
	.peers/numpy1/bin/pip install --quiet 'numpy<2' scikit-learn
	.peers/numpy1/bin/pip install --quiet --no-deps TSB-AD==1.5
	touch $@
