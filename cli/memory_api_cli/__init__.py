"""The `memory-api` command, its server and the local stack. None of it runs on Lambda."""
