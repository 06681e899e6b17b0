"""A file in a request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from vino_core.errors import InputError
from vino_server.messages.problems import printable, refusal


@dataclass(frozen=True)
class Upload:
    name: str
    file: IO[bytes]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Input errors inside become problems that name this file."""
        try:
            yield
        except InputError as error:
            raise refusal(error, printable(self.name)) from error
