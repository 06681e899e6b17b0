"""The frozen, pretrained networks."""
