.PHONY: openapi fuzz-api

# Run this after changing a route, a request model or openapi/source/.
openapi: .venv/installed
	$(BIN)/python -m memory_api.openapi.build

fuzz-api: install
	SCHEMATHESIS_EXAMPLES=50 $(BIN)/pytest -m slow -q -s --timeout 0 tests/openapi/test_schemathesis.py
