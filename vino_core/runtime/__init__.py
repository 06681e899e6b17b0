"""Devices, precision and batching, applied from outside the model."""
