# Not yet 3.15, for which h5py and onnxruntime have no build.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
BENCH := $(BIN)/python tools/benchmarks
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# In a mount namespace of its own, where Linux allows one, any user can mount a small disk to fill.
UNSHARE = $(shell unshare -rm true 2>/dev/null && echo unshare -rm)

.PHONY: install lint test demo bench faults carla

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test:: lint
	$(BIN)/$(PYTEST)

demo: install
	$(BIN)/sa-demo

.venv/peers: .venv/installed
	$(BIN)/pip install --constraint constraints.txt --editable ".[bench]"
	touch $@

# make bench SAMPLES=FOLDER [DATUMARO=PYTHON]; tools/benchmarks/samples.py gives the folder's layout.
bench:: .venv/peers
	$(if $(SAMPLES),,$(error Name a folder of real frames with SAMPLES=FOLDER. See tools/benchmarks/samples.py))
	@$(BENCH)/timing.py
	@$(BENCH)/startup.py
	@$(BENCH)/reading.py "$(SAMPLES)"
	@$(BENCH)/loading.py "$(SAMPLES)"
	@$(BENCH)/convert.py --samples "$(SAMPLES)" $(if $(DATUMARO),--datumaro "$(DATUMARO)")
	@$(BENCH)/minitown.py
	@$(BENCH)/inspection.py
	@$(BENCH)/confusion.py "$(SAMPLES)"
	@$(BENCH)/methods.py
	@$(BENCH)/prediction.py "$(SAMPLES)"
	@$(BENCH)/gpu.py "$(SAMPLES)"

faults:: install
	$(UNSHARE) $(BIN)/python -m tools.faults --kills 80

# CARLA's client ends at Python 3.12, so it gets an environment of its own, without the networks.
CARLA_PYTHON ?= PYENV_VERSION=3.12 python3.12
CARLA_BIN := .venv-carla/bin

carla: .venv-carla/installed

.venv-carla/installed: setup.cfg
	$(CARLA_PYTHON) -m venv .venv-carla
	$(CARLA_BIN)/pip install --no-deps --editable .
	$(CARLA_BIN)/python -c "import importlib.metadata as m; print(*m.requires('sceneadapt'), sep='\n')" \
		| grep -vE '^(torch|timm|huggingface)|extra ==' > .venv-carla/requirements.txt
	$(CARLA_BIN)/pip install --no-warn-conflicts -r .venv-carla/requirements.txt msgpack pytest-xdist
	touch $@

ifeq ($(shell $(CARLA_PYTHON) -V >/dev/null 2>&1 && uname -sm),Linux x86_64)
test:: carla
	$(CARLA_BIN)/$(PYTEST) tests/test_capture tests/test_faults.py

bench:: carla
	@$(CARLA_BIN)/python tools/benchmarks/capture.py

faults:: carla
	$(UNSHARE) $(CARLA_BIN)/python -m tools.faults --only CARLA --kills 20
else
test bench faults::
	@echo "Skipped what needs CARLA's client: that takes Python 3.12 on x86-64 Linux."
endif
