"""A typed client for a VINO server. It does not load torch."""

from vino_client.client import Client, Mark, VinoError
from vino_client.replies import BankInfo, Detection, Failure, Found, Prompt, Result

__all__ = ["BankInfo", "Client", "Detection", "Failure", "Found", "Mark", "Prompt", "Result", "VinoError"]
