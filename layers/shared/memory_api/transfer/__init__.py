"""Moving memories and knowledge in and out, in one format."""
