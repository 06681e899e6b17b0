"""Fusing the bank with an image, class by class, and choosing the queries (section 3.2)."""
