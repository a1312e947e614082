"""How many items or labels a question needs."""
