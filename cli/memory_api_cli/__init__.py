"""The `memory-api` command and the local stack. Nothing here is deployed."""
