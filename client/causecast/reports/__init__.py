"""Pages that open offline, and that lead with the answer and how far to trust it.

Each `Reportable` result has a module here, named after its class, with two functions: `compose`
makes the page, and `summarise` makes a notebook's summary without calling the server. A module
loads on first use, because matplotlib is slow to import.
"""
