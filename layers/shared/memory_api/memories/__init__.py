"""Agents' memories: each operation, beside its SQL."""
