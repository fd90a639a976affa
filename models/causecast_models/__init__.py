"""The science: tables and arrays in, frozen dataclasses out."""
