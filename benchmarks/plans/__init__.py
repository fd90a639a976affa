"""Plans, prices and budgets, in small worlds whose truth is known."""
