"""Indexing a text, and ranking what is indexed."""
