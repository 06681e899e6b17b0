"""A bank as it is kept: its records, adding to them, and the export file. The library and the server share it."""
