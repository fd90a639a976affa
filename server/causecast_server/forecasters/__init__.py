"""Stored forecasters, as the forecast service and its jobs both need them."""

KIND = "forecaster"
