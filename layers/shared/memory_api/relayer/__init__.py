"""The link between a Walrus Memory relayer's tables and the feed."""
