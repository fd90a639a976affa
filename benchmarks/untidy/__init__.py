"""How the audit treats untidy tables, clean ones and real ones: `python -m benchmarks.untidy`."""
