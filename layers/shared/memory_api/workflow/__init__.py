"""Working state, events, reminders and snapshots. Each is a memory with a type and a path."""
