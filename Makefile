PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: serve test test-long lint

serve: $(VENV)/.runs
	$(BIN)/vino serve $(ARGS)

test: $(VENV)/.develops
	$(BIN)/pytest $(ARGS)

test-long: $(VENV)/.develops
	$(BIN)/pytest -m long $(ARGS)

lint: $(VENV)/.develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes --package typescript@5.9.3 tsc
	npx --yes prettier@3.6.2 --print-width 120 --check "server/vino_server/page/**/*.js"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runs: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.develops: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev,ray]"
	touch $@ $(VENV)/.runs
