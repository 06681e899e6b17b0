"""Which files of a folder are labelled."""

from collections.abc import Iterator
from pathlib import Path

from vino_cli.common import DRAWN_SUFFIX
from vino_core.data.formats.finding import files_in

YOLO_MARK = "# Model-labelled by VINO."
"""How the `data.yaml` that we write begins."""


def photos_in(folder: Path) -> Iterator[Path]:
    """Without our own YOLO folders and drawings, which show the same photos again."""
    return (path for path in files_in(folder, skip=_is_our_output) if not path.name.endswith(DRAWN_SUFFIX))


def _is_our_output(folder: Path) -> bool:
    try:
        return YOLO_MARK.encode() in (folder / "data.yaml").read_bytes()
    except OSError:
        return False
