"""Finding files in a folder, and the image that a label file means."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from vino_core.errors import InputError

IMAGE_SUFFIXES = frozenset(".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .mpo .png .tif .tiff .webp".split())  # noqa: SIM905
SPLITS = {"train", "val", "valid", "test"}


def files_in(
    folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES, skip: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """In a fixed order, through all subfolders but `skip`, without hidden files such as macOS's `._` twins."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(n for n in folders if not n.startswith((".", "__MACOSX")) and not skip(Path(parent, n)))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in suffixes)


class ImageIndex:
    """Finds the image that a label file means, whatever its extension, case or spelling of accents."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in files_in(self.folder):
            found[_plain(path.stem)].append(path)
        return found

    def has(self, named: Path) -> bool:
        return _plain(named.stem) in self._by_stem

    def find(self, named: Path, hints: Sequence[str] = ()) -> Path:
        """Among images of the same stem, the one that shares the most folder names and the extension with `named`.

        Never one from another split: `train/1.jpg` does not stand in for a missing `val/1.jpg`.
        """
        words = _words(named)

        def likeness(path: Path) -> int:
            return len(_words(path) & {*words, *map(_plain, hints)})

        def is_of_another_split(path: Path) -> bool:
            own, other = ({word[:3] for word in only & SPLITS} for only in (words - _words(path), _words(path) - words))
            return bool(own and other and own != other)

        found = [path for path in self._by_stem.get(_plain(named.stem), []) if not is_of_another_split(path)]
        found.sort(key=likeness, reverse=True)
        if not found:
            raise InputError(f"{named}: there is no such image under {self.folder}; name the folder with --images")
        if len(found) > 1 and likeness(found[0]) == likeness(found[1]):
            raise InputError(f"{named} could mean {found[0]} or {found[1]}; rename one, or narrow it with --images")
        return found[0]


def _words(path: Path) -> set[str]:
    return {*map(_plain, (*path.parts, path.suffix))}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
