"""The forecasting task, and the inputs that the networks read from the log."""
