"""The layer that every function shares."""

VERSION = "0.1.0"
