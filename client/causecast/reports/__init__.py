"""Pages that open offline, and that lead with the answer and how far to trust it.

Each `Reportable` result has a module here, named after its class, with two functions: `compose`
makes the page, and `summarise` makes a notebook's summary without calling the server. The console
is built from the same sections.
"""
