PYTHON ?= python3
BIN := .venv/bin

.PHONY: install lint test demo bench faults

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

demo: install
	$(BIN)/sa-demo

.venv/peers: .venv/installed
	$(BIN)/pip install --constraint constraints.txt --editable ".[bench]"
	touch $@

BENCH := $(BIN)/python tools/benchmarks

# make bench SAMPLES=FOLDER [DATUMARO=PYTHON]; tools/benchmarks/samples.py gives the folder's layout.
bench: .venv/peers
	$(if $(SAMPLES),,$(error Name a folder of real frames with SAMPLES=FOLDER. See tools/benchmarks/samples.py))
	@$(BENCH)/timing.py
	@$(BENCH)/startup.py
	@$(BENCH)/reading.py "$(SAMPLES)"
	@$(BENCH)/loading.py "$(SAMPLES)"
	@$(BENCH)/convert.py --samples "$(SAMPLES)" $(if $(DATUMARO),--datumaro "$(DATUMARO)")
	@$(BENCH)/capture.py
	@$(BENCH)/minitown.py
	@$(BENCH)/inspection.py
	@$(BENCH)/confusion.py "$(SAMPLES)"
	@$(BENCH)/methods.py
	@$(BENCH)/prediction.py "$(SAMPLES)"
	@$(BENCH)/gpu.py "$(SAMPLES)"

# In a mount namespace of its own, where Linux allows one, any user can mount a small disk to fill.
faults: install
	$(shell unshare -rm true 2>/dev/null && echo unshare -rm) $(BIN)/python -m tools.faults
