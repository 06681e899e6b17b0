"""Writing a file so that it appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".vino-", dir=path.parent) as scratch:
        yield (draft := Path(scratch, path.name))
        draft.replace(path)
