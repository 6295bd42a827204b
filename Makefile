PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

# Nothing here may reach AWS or report to it.
export AWS_EC2_METADATA_DISABLED := true
export SAM_CLI_TELEMETRY := 0

.PHONY: install dev test test-slow lint format lock bench schema

install: .venv/installed
	@$(BIN)/python scripts/install_servers.py
	@$(BIN)/python scripts/fetch_model.py

.venv/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) scripts/create_venv.py
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements/dev.txt -e .
	touch $@

dev: install
	$(BIN)/memory-api dev --port $(PORT)

test: install
	$(BIN)/pytest -n 3 --dist worksteal -q

test-slow: install
	$(BIN)/pytest -m slow -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed
	$(BIN)/ruff format --quiet .
	$(BIN)/ruff check --fix --quiet --output-format concise .

schema: install
	$(BIN)/python scripts/dump_schema.py
	$(BIN)/python scripts/dump_keywords.py

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

lock: .venv/installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml requirements/dev.in -o requirements/dev.txt
	$(MAKE) lock-deploy

-include make/*.mk
