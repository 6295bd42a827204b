"""The OpenAPI description: `build` writes it from `source/` and the code, `routes` serves it."""

from pathlib import Path

DESCRIPTION = Path(__file__).with_name("openapi.json")
