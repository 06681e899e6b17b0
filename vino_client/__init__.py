"""A typed client for a VINO server. It does not load torch."""

from vino_client.client import Client, Mark
from vino_client.errors import VinoError
from vino_client.replies import BankInfo, CheckedImage, Detection, Failure, Found, Prompt, Report, Result

__all__ = [
    "BankInfo",
    "CheckedImage",
    "Client",
    "Detection",
    "Failure",
    "Found",
    "Mark",
    "Prompt",
    "Report",
    "Result",
    "VinoError",
]
