"""Credentials, and the one caller that each of them resolves to."""
