"""How calls share the server, so that none can keep the others from being answered."""
