"""The replies that the server encodes, and the client decodes."""
