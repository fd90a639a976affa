"""Learning a graph's structure from a table."""
