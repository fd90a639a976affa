"""Causal graphs: learning them, asking them questions, and choosing what to adjust for."""
