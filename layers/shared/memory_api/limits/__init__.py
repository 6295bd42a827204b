"""Rate budgets, kept in Redis."""
