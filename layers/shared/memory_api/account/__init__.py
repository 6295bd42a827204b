"""A person's own access: keys, connections, tokens for end users, and the audit trail."""
