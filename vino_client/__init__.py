"""A typed client for a VINO server."""
