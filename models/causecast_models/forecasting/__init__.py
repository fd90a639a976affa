"""Event forecasts and what-if answers by place.

The package imports nothing itself, so that reading an event log does not load torch.
"""
