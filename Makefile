PYTHON ?= python3
BIN := .venv/bin
# For pytest, as in: make test ARGS="tests/memory -x"
ARGS ?=

export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: demo test lint docs schema bench

demo: .venv/.installed
	@$(BIN)/python examples/demo.py

test: .venv/.installed-dev examples/node_modules
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	$(BIN)/mkdocs build --strict

schema: .venv/.installed-dev
	$(BIN)/python -m tests.schema.dump

# Without npm, the tests that need Node are skipped.
examples/node_modules: examples/package.json
	@! command -v npm >/dev/null || (cd examples && npm install --silent --no-package-lock --no-audit --no-fund && touch node_modules)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or newer: make PYTHON=/path/to/it")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# uv, because pip takes minutes over so many packages.
.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	@touch $@ .venv/.installed

# MetaGPT needs Python below 3.12, and its pins rule out the other frameworks, so it has its own environment.
METAGPT_BIN := .venv-metagpt/bin

.PHONY: test-metagpt
test-metagpt: .venv-metagpt/.installed
	$(METAGPT_BIN)/python -m pytest tests/metagpt tests/memory $(ARGS)

$(METAGPT_BIN)/python:
	@for python in "$(PYTHON)" python3.11; do \
		if "$$python" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' 2>/dev/null; then \
			exec "$$python" -m venv .venv-metagpt; \
		fi; \
	done; \
	echo "MetaGPT needs Python below 3.12, and no Python 3.11 was found: make test-metagpt PYTHON=/path/to/it" >&2; \
	exit 1

# uv, because pip cannot override a pin.
.venv-metagpt/.installed: pyproject.toml tests/metagpt/overrides.txt | $(METAGPT_BIN)/python
	$(METAGPT_BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(METAGPT_BIN)/uv pip install --quiet --python $(METAGPT_BIN)/python --override tests/metagpt/overrides.txt \
		metagpt==0.8.2 --editable . hypothesis pytest pytest-timeout 'testcontainers[postgres]'
	@touch $@

# The peers have an environment of their own. As in: make bench ARGS="search --quick"
bench: .venv-bench/.installed
	.venv-bench/bin/python -m benchmarks.speed $(ARGS)

.venv-bench/.installed: pyproject.toml benchmarks/peers.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet --editable '.[serve]' -r benchmarks/peers.txt
	@touch $@
