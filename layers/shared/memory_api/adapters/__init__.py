"""Other products' dialects. Each only calls operations, and only the catalog imports them."""
