"""The layer that every function shares."""

VERSION = "0.3.0"
