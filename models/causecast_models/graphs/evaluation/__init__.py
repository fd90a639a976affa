"""Judging a graph, against a table or against the true graph."""
