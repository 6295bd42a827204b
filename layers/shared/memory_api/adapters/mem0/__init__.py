"""mem0's platform API, as its clients call it. docs/frameworks.md says what differs."""
