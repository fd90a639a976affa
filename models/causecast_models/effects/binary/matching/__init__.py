"""Choosing matches. Nothing here lets the outcome change a weight."""
