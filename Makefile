PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: install demo test lint format lock

install: $(VENV)/.installed

demo: install
	@PATH="$(abspath $(BIN)):$$PATH" bash examples/demo/run.sh

test: install
	$(BIN)/pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Versions and hashes but no addresses, so that the lock holds behind any mirror.
lock: | $(UV)
	$(UV) pip compile -q pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--generate-hashes --no-annotate --custom-compile-command "make lock" -o requirements.lock

# The cache stays in the checkout: set-up leaves the home folder alone.
export UV_CACHE_DIR ?= $(abspath .tools/cache)

$(VENV)/.installed: pyproject.toml requirements.lock | $(UV)
	$(UV) venv -q --allow-existing --python $(PYTHON) $(VENV)
	$(UV) pip install -q --python $(VENV) -r requirements.lock
	$(UV) pip install -q --python $(VENV) --no-deps -e .
	@touch $@

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install -q --no-cache-dir --disable-pip-version-check uv
