"""The pages where a person signs in with an API key: OAuth consent, and claiming an agent."""
