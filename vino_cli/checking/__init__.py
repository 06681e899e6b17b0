"""The timings of `vino check`."""
