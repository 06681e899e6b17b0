"""Images that are too large to send, such as orthophotos and slides. It needs the `large` extra."""
