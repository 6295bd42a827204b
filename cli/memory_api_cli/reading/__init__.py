"""Reads the files that `memory-api import` takes, as people save them, one row at a time."""
