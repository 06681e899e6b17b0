"""Errors whose messages are meant for users: each names the cause and the remedy."""


class InputError(ValueError):
    """An image, box or file that cannot be used as it is."""


class LimitError(InputError):
    """Input past a stated limit."""


class WeightsError(RuntimeError):
    """Trained or pretrained weights that are missing or damaged."""
