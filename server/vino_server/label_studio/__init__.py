"""Each bank as a Label Studio ML backend."""
