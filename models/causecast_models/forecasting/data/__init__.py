"""The user's tables, read into an event log and a graph of places."""
