"""Timings. Run `python -m benchmarks --help` on an idle machine."""
