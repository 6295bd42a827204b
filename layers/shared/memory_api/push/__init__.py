"""Signals that say "poll now", over WebSockets and webhooks."""
