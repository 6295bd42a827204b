PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

# Nothing here may reach AWS or report to it.
export AWS_EC2_METADATA_DISABLED := true
export SAM_CLI_TELEMETRY := 0

.PHONY: install dev test test-slow node lint format lock bench schema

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
	$(BIN)/pytest -n 4 --dist worksteal -q

test-slow: install sam runtime node
	@$(BIN)/python scripts/install_programs.py pgbouncer
	$(BIN)/pytest -m slow -n 2 --dist loadfile -q

# The TypeScript clients and the OpenID provider that the slow tests run.
node: .tools/node/installed

# mem0's peers are for its open-source stores, which the tests do not use.
.tools/node/installed: $(wildcard tests/support/node/*) | .venv/installed
	$(BIN)/python scripts/install_programs.py npm
	mkdir -p $(@D) && cp -R $^ $(@D)
	cd $(@D) && npm install --ignore-scripts --legacy-peer-deps --no-audit --no-fund
	touch $@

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
	$(BIN)/python scripts/dump_tables.py

bench: install
	@$(BIN)/python scripts/install_programs.py wrk
	$(BIN)/python -m benchmarks $(ONLY)

lock: .venv/installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml requirements/dev.in -o requirements/dev.txt
	$(MAKE) lock-deploy

-include make/*.mk
