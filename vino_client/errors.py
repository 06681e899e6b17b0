FILE_FAULTS = (413, 422)
"""The statuses that blame a file, and not the server."""


class VinoError(Exception):
    """`status` is the server's, or 0 if it could not be reached."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail

    def __str__(self) -> str:
        return self.detail
