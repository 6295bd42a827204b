"""Reads of the Sui chain."""
