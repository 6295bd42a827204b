"""The layer that every function shares."""
