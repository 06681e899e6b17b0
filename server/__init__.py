"""The VINO server."""
