"""The OAuth 2.1 server for MCP. The SDK's handlers do the protocol; this is the rest."""
