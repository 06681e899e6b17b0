"""Which files of a folder are labelled."""

from collections.abc import Iterator
from pathlib import Path

from vino_cli.common import DRAWN_SUFFIX
from vino_core.data.formats.finding import files_in

MARK = "Model-labelled by VINO"
"""What our COCO files and `data.yaml` say of themselves."""
LEDGER = ".vino.sqlite"


def photos_in(folder: Path) -> Iterator[Path]:
    """Without our own training sets and drawings, which show the same photos again."""
    return (path for path in files_in(folder, skip=is_our_set) if not path.name.endswith(DRAWN_SUFFIX))


def is_our_set(folder: Path) -> bool:
    try:
        return (folder / LEDGER).exists() or MARK.encode() in (folder / "data.yaml").read_bytes()
    except OSError:
        return False
