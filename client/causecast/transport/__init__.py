"""How a call reaches a server: channels, retries, uploads, jobs and the private server."""
