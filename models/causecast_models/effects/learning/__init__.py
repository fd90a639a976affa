"""Flexible regressions, and cross-fitting them.

`nuisance` is the entry to the models behind every study's default. Effect models, which are stored,
and method `dml` use `folds`, `boosting` and `smooth`.
"""
