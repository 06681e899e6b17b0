"""The paper's figure. Start at `vino.py`."""
