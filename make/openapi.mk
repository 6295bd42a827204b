.PHONY: openapi fuzz-api

# Run this after changing an operation, a route or api/openapi/source/.
openapi: .venv/installed
	$(BIN)/python -m memory_api.api.openapi.build

fuzz-api: install
	SCHEMATHESIS_EXAMPLES=50 $(BIN)/pytest -m slow -q -s --timeout 0 tests/openapi/test_schemathesis.py
