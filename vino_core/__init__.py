"""Visual-prompt detection as a library."""
