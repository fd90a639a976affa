"""Flexible regressions, and cross-fitting them. Each fitted one is plain data with `predict`."""
