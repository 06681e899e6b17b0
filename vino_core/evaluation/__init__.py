"""K-shot accuracy on labelled sets."""
