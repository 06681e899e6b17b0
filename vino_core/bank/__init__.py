"""The multi-image visual bank (section 3.1)."""
