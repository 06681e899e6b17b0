"""Room kept aside on a disk, since even deleting from a database writes to its log first."""

from pathlib import Path

CHUNK = 1 << 20


class Reserve:
    def __init__(self, path: Path) -> None:
        self.path = path

    def keep(self, size: int) -> None:
        """Raises OSError if the disk lacks the room, and then holds as much as it could get."""
        with self.path.open("ab", buffering=0) as file:
            while (lacking := size - file.tell()) > 0:
                file.write(bytes(min(lacking, CHUNK)))
            if lacking:
                file.truncate(size)

    def release(self) -> None:
        self.path.unlink(missing_ok=True)
