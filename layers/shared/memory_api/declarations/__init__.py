"""What an agent operation is declared with: its request, its reply, and who may call it."""
