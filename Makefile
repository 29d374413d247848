PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: install demo test test-lowest soak mutants bench lint format docs lock

install: $(VENV)/.installed

demo: install
	@PATH="$(abspath $(BIN)):$$PATH" bash examples/demo/run.sh

test: install
	$(BIN)/pytest -q

# The lowest versions that pyproject.toml allows for the product's own dependencies.
test-lowest: | $(UV)
	$(UV) venv -q --clear --python $(PYTHON) .venv-lowest
	$(UV) pip install -q --python .venv-lowest --resolution lowest-direct -e . -r pyproject.toml --group test
	.venv-lowest/bin/pytest -q tests/host tests/gate tests/audit tests/memory tests/links tests/hooks

soak: install
	SOAK_CALLS=100000 $(BIN)/pytest -q -s tests/soak

mutants: install
	$(BIN)/python scripts/mutate.py audit
	$(BIN)/python scripts/mutate.py gate

# DATA is a folder of public data sets; docs/performance.md lists them.
bench: | $(UV)
	$(UV) venv -q --allow-existing --python $(PYTHON) .venv-bench
	$(UV) pip install -q --python .venv-bench -e . -r pyproject.toml --all-extras --group bench
	.venv-bench/bin/python benchmarks/run.py $(DATA)

docs: install
	$(BIN)/python scripts/reference.py > docs/reference.md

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

# pip asks rustc for its version, and a rustup shim would then write in the home folder.
.tools/bin/uv:
	$(PYTHON) -m venv .tools
	RUSTUP_HOME=$(abspath .tools/rustup) .tools/bin/pip install -q --no-cache-dir --disable-pip-version-check uv
