"""Labelling a whole folder."""
