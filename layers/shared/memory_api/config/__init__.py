"""Settings, and the secrets that they name."""
