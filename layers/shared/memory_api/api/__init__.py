"""The agents' operations, served as REST and MCP and described in OpenAPI."""
