"""The change feed, and the pages that are read from it."""
