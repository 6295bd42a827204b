"""What agents store: memories and knowledge."""
