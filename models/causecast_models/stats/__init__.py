"""Statistics that every kind of model shares. Nothing here knows of tables or treatments."""
