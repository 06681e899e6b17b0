"""The frozen, pretrained networks, and the runtimes that make them fast."""
