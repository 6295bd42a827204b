# Building for Lambda, and running SAM. docs/deploy.md and docs/sam-local.md explain the targets.

UV := $(BIN)/uv
LAMBDA_PYTHON := .tools/python/bin/python3.13
SAM := PATH="$(CURDIR)/.tools/sam/bin:$$PATH" sam

LAYER ?= shared
LAYER_ARCHITECTURE ?= arm64
LAYER_DIR ?= .aws-sam/layers/$(LAYER)

.PHONY: sam validate build layer lock-deploy

sam: .tools/sam/installed

validate: sam
	$(SAM) validate --lint

build: sam
	$(SAM) build $(SAM_OPTIONS)

layer: $(LAMBDA_PYTHON)
	$(LAMBDA_PYTHON) scripts/build_layer.py $(LAYER) $(LAYER_ARCHITECTURE) "$(LAYER_DIR)"

$(UV):
	$(PYTHON) scripts/create_venv.py

$(LAMBDA_PYTHON): | $(UV)
	$(BIN)/python scripts/lambda_python.py .tools/python

.tools/sam/installed: requirements/sam.txt | $(LAMBDA_PYTHON)
	$(UV) venv --quiet --clear --seed --python $(LAMBDA_PYTHON) .tools/sam
	$(UV) pip install --quiet --compile-bytecode --python .tools/sam -r requirements/sam.txt
	touch $@

# The layers get the versions that the tests ran with.
COMPILE := $(UV) pip compile --quiet --python-version 3.13 --no-header --no-annotate
FOR_LAMBDA := --python-platform aarch64-manylinux_2_34 --constraint requirements/dev.txt

lock-deploy: | $(UV)
	$(COMPILE) $(FOR_LAMBDA) requirements/layer.in -o requirements/layer.txt
	$(COMPILE) $(FOR_LAMBDA) requirements/mcp.in -o requirements/mcp.txt \
		$$(sed 's/==.*//; s/^/--no-emit-package=/' requirements/layer.txt)
	$(COMPILE) --universal requirements/sam.in -o requirements/sam.txt
