"""The client's methods, one module for each service."""
