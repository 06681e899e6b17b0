"""The trained heads: alignment, and boxes with masks."""
