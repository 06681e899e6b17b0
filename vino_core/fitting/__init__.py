"""Fitting a bank to its examples and checked images. Start at `run.py`."""
