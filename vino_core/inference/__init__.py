"""From one window's candidates to an image's objects."""
