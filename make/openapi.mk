.PHONY: fuzz-api

fuzz-api: install
	SCHEMATHESIS_EXAMPLES=50 $(BIN)/pytest -m slow -q -s --timeout 0 tests/openapi/test_schemathesis.py
