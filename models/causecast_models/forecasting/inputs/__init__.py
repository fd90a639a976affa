"""The forecasting task, and the log as arrays. Nothing here is a model."""
