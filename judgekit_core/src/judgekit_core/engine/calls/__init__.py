"""Model calls: their records, and the session that caches, budgets and retries them."""
