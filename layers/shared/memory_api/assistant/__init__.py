"""The MCP endpoint, through which an assistant remembers and recalls."""
