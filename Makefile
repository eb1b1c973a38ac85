PROFILE ?= quick
VENV ?= .venv
BIN := $(VENV)/bin
# Inside an environment made from environment.yml, use that one.
ifeq ($(notdir $(CONDA_DEFAULT_ENV)),second-opinion)
BIN := $(CONDA_PREFIX)/bin
else
READY := $(VENV)/installed
endif

# The first of these that pyproject.toml admits makes the environment. Set PYTHON to choose.
PYTHONS := $(or $(PYTHON),$(BIN)/python python3.11 python3.12 python3.13 python3)
SUITABLE := import sys; sys.exit(not (3, 11, 2) <= sys.version_info < (3, 14))
CHOSEN = $(shell for python in $(PYTHONS); do \
	$$python -c 'import ensurepip; $(SUITABLE)' 2>/dev/null && echo $$python && break; done)
NO_PYTHON := This needs Python 3.11.2 to 3.13, with its venv module (python3-venv on Debian and \
	Ubuntu). Install one, or name it: make PYTHON=/path/to/python
OLD_MAC := On macOS, this version of PyTorch needs Apple silicon, an arm64 Python, and macOS 14 or later
NO_LIBOMP := On macOS, XGBoost needs the OpenMP library. Run 'brew install libomp', then make again

.PHONY: book test test-all lint bench lab

book: $(READY)
ifeq ($(PROFILE),full)
	-$(BIN)/second-opinion fetch  # if a data set that the study needs is missing, the build says so
endif
	$(BIN)/second-opinion build --profile $(PROFILE)

test: $(READY)
	$(BIN)/pytest -n 2 -m "not slow" $(ARGS)

test-all: book
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

lab: $(READY)
	$(BIN)/jupytext --quiet --sync --set-kernel python3 notebooks/*.py
	JUPYTER_PREFER_ENV_PATH=1 $(BIN)/jupyter lab $(ARGS) notebooks/care.ipynb --ServerApp.root_dir=.

$(VENV)/installed: pyproject.toml requirements.txt
	$(or $(CHOSEN),$(error $(NO_PYTHON))) -m venv $(VENV)
ifeq ($(shell uname),Darwin)
	@test "$$($(BIN)/python -c 'import platform; print(platform.machine())')" = arm64 \
		&& test "$$(sw_vers -productVersion | cut -d. -f1)" -ge 14 || { echo "$(OLD_MAC)." >&2; exit 1; }
endif
	$(BIN)/pip install --quiet --constraint requirements.txt --editable ".[cluster,dev,lab]"
ifeq ($(shell uname),Darwin)
	@$(BIN)/python -c 'import xgboost' 2>/dev/null || { echo "$(NO_LIBOMP)." >&2; exit 1; }
endif
	touch $@
