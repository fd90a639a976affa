"""The RPCs over HTTP, at the routes that the contract declares. A new RPC needs nothing here."""
