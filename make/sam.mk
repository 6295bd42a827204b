# Building for Lambda, and running SAM. docs/deploy.md and docs/local.md explain the targets.

UV := $(BIN)/uv
LAMBDA_PYTHON := .tools/python/bin/python3.13
SAM_ENV := PATH="$(CURDIR)/.tools/sam/bin:$$PATH" __SAM_CLI_APP_DIR="$(CURDIR)/.tools/sam"
SAM := $(SAM_ENV) sam

BUILD_DIR ?= .aws-sam/build
LAYER ?= shared
LAYER_ARCHITECTURE ?= arm64
LAYER_DIR ?= .aws-sam/layers/$(LAYER)

.PHONY: sam validate build layer runtime sam-local sam-invoke lock-deploy rds-roots build-SharedLayer build-McpLayer build-ModelLayer

sam: .tools/sam/installed

validate: sam
	$(SAM) validate --lint
	.tools/sam/bin/cfn-lint stacks/*.yaml

build: sam
	$(SAM) build --build-dir $(BUILD_DIR)

# Both need Docker, and `make dev` running.
sam-local: build install
	$(SAM_ENV) $(BIN)/python scripts/sam_local.py start-api $(SAM_OPTIONS)

sam-invoke: build install
	$(SAM_ENV) $(BIN)/python scripts/sam_local.py invoke $(FUNCTION) --event $(EVENT) $(SAM_OPTIONS)

# Python with Lambda's runtime client and nothing else, to run what was built.
runtime: .tools/python/installed

layer: $(LAMBDA_PYTHON) $(if $(filter model,$(LAYER)),.venv/installed)
	$(LAMBDA_PYTHON) scripts/build_layer.py $(LAYER) $(LAYER_ARCHITECTURE) "$(LAYER_DIR)"
	$(if $(filter model,$(LAYER)),$(BIN)/python scripts/fetch_model.py "$(LAYER_DIR)")

# `sam build` calls these, and gives each a folder beside the others'.
build-SharedLayer: LAYER := shared
build-McpLayer: LAYER := mcp
build-ModelLayer: LAYER := model
build-SharedLayer build-McpLayer build-ModelLayer: .venv/installed
	$(MAKE) layer LAYER=$(LAYER) LAYER_DIR="$(ARTIFACTS_DIR)"
	$(BIN)/python scripts/check_sizes.py "$(ARTIFACTS_DIR)/.."

$(UV):
	$(PYTHON) scripts/create_venv.py

$(LAMBDA_PYTHON): | $(UV)
	$(BIN)/python scripts/lambda_python.py .tools/python

.tools/python/installed: requirements/runtime.txt | $(LAMBDA_PYTHON)
	$(UV) pip install --quiet --python .tools/python -r requirements/runtime.txt
	touch $@

.tools/sam/installed: requirements/sam.txt | $(LAMBDA_PYTHON)
	$(UV) venv --quiet --clear --seed --python $(LAMBDA_PYTHON) .tools/sam
	$(UV) pip install --quiet --compile-bytecode --python .tools/sam -r requirements/sam.txt
	@# The version is pinned, so SAM need not look for a newer one.
	echo '{"lastVersionCheck": 9999999999, "telemetryEnabled": false}' > .tools/sam/metadata.json
	touch $@

rds-roots: .venv/installed
	$(BIN)/python scripts/refresh_rds_roots.py $(if $(SOURCE),--source "$(SOURCE)")

# The layers get the versions that the tests ran with. The MCP SDK would load uvicorn, and never use it.
COMPILE := $(UV) pip compile --quiet --python-version 3.13 --no-header --no-annotate
FOR_LAMBDA := --python-platform aarch64-manylinux_2_34 --constraint requirements/dev.txt

lock-deploy: | $(UV)
	$(COMPILE) $(FOR_LAMBDA) requirements/layer.in -o requirements/layer.txt
	$(COMPILE) $(FOR_LAMBDA) requirements/mcp.in -o requirements/mcp.txt \
		--no-emit-package=uvicorn --no-emit-package=click \
		$$(sed 's/==.*//; s/^/--no-emit-package=/' requirements/layer.txt)
	$(COMPILE) $(FOR_LAMBDA) --no-deps requirements/model.in -o requirements/model.txt
	$(COMPILE) --universal requirements/sam.in -o requirements/sam.txt
	$(COMPILE) --universal requirements/runtime.in -o requirements/runtime.txt
