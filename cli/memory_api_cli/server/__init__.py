"""The Lambda handlers as one server. `serve` and `dev` both run it."""
