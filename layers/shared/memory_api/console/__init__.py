"""The pages where a person signs in with an API key: consent, device login, and claiming."""
