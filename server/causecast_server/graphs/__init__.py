"""Stored graphs: reading them from requests, describing them, and answering with them."""
