"""The OpenAPI description: `document` builds it from the code, and `routes` serves it."""
