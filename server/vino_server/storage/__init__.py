"""Banks at rest: one class holds every rule, over two thin back ends."""
