"""A bank as one ZIP file: `bank.json`, and `pictures/<digest>.jpg`. It holds no vectors, so any model can open it."""

import zipfile
import zlib
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import IO

from pydantic import ValidationError

from vino_core.bank.checked import MOST_PIXELS, Checked
from vino_core.bank.examples import VIEW_SIDE, Example, View
from vino_core.data.digests import digest_of
from vino_core.data.images import load_picture
from vino_core.errors import InputError
from vino_server.messages.problems import Problem, invalid_fields, over_limit
from vino_server.settings import MIB, Settings
from vino_server.storage.manifest import ArchivedChecked, ArchivedExample, ArchivedLabel, ArchivedView, Manifest
from vino_server.storage.records import Bank, CheckedRecord, Head, Label, LaterFormatError, Record

MANIFEST = "bank.json"
MAX_MANIFEST_BYTES = 48 * MIB
MAX_VALUES_AN_EXAMPLE, MAX_VALUES_A_CHECKED_BOX = 40, 6
MAX_PICTURE_BYTES, MAX_CHECKED_BYTES = 4 * MIB, 48 * MIB
DIRECTORY_BYTES_AN_EXAMPLE = 400
ZIP_END_BYTES = 70_000
"""The records that end a ZIP, with the longest comment."""
BATCH = 8


def write_archive(file: IO[bytes], bank: Bank, pictures: Callable[[Sequence[str]], dict[str, bytes]]) -> bool:
    """False if a picture was deleted meanwhile, and the file is not whole."""
    examples = [
        ArchivedExample(
            **record.model_dump(include={"label_id", "negative", "box", "source"}),
            kind=record.example.kind,
            views=[ArchivedView(picture=view.picture, box=view.box) for view in record.example.views],
            text=record.example.text or None,
        )
        for record in bank.records.values()
    ]
    labels = [ArchivedLabel(id=id, **label.model_dump()) for id, label in bank.labels.items()]
    positions = [record.position for record in bank.records.values()]
    checked = [
        ArchivedChecked(**asdict(r.image), after_examples=bisect(positions, r.position), source=r.source, owner=r.owner)
        for r in bank.checked.values()
    ]
    manifest = Manifest(
        format=bank.format, next_label_id=bank.head.next_label_id, labels=labels, examples=examples, checked=checked
    )
    digests = list(bank.picture_bytes)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(exclude_defaults=True), zipfile.ZIP_DEFLATED)
        for start in range(0, len(digests), BATCH):
            for digest, data in pictures(digests[start : start + BATCH]).items():
                archive.writestr(_member(digest), data)
        return len(archive.namelist()) == len(digests) + 1


class Archive:
    """An upload, trusted in nothing: sizes are checked before reading, and no name in it is ever used as a path."""

    def __init__(self, file: IO[bytes], settings: Settings) -> None:
        too_many = over_limit("examples a bank", settings.max_examples, "max_examples", "import a smaller bank")
        # Opening a ZIP reads its whole directory into memory, so what may be read until it is open is rationed.
        items = settings.max_examples + settings.max_checked_images
        rationed = _Rationed(file, ZIP_END_BYTES + DIRECTORY_BYTES_AN_EXAMPLE * items, too_many)
        with _readable():
            self.zip = zipfile.ZipFile(rationed)
        rationed.left = None
        text = self._read(MANIFEST, MAX_MANIFEST_BYTES)
        most = MAX_VALUES_AN_EXAMPLE * max(items, 1000) + MAX_VALUES_A_CHECKED_BOX * settings.max_checked_boxes
        if sum(map(text.count, (b",", b"[", b"{"))) > most:
            raise too_many
        try:
            manifest = Manifest.model_validate_json(text)
        except LaterFormatError as error:
            raise Problem(422, f"the export {error}") from None
        except ValidationError as error:
            raise invalid_fields(error.errors(), MANIFEST) from None
        arrivals: list[tuple[float, ArchivedExample | ArchivedChecked]] = list(enumerate(manifest.examples))
        arrivals += [(item.after_examples - 0.5, item) for item in manifest.checked]
        items_in_order = list(enumerate(item for _, item in sorted(arrivals, key=lambda pair: pair[0])))
        records = [self._record(at, item) for at, item in items_in_order if isinstance(item, ArchivedExample)]
        checked = [self._checked(at, item) for at, item in items_in_order if isinstance(item, ArchivedChecked)]
        labels = {label.id: Label(name=label.name, threshold=label.threshold) for label in manifest.labels}
        head = Head(labels=labels, next_label_id=manifest.next_label_id, next_position=len(arrivals))
        self.bank = Bank("", "", head, {r.id: r for r in records}, {r.id: r for r in checked})
        self._large = {item.picture for item in manifest.checked}

    def check_pictures(self) -> None:
        for digest in self.bank.picture_bytes:
            try:
                if digest_of(data := self.picture(digest)) != digest or not data.startswith(b"\xff\xd8"):
                    raise InputError("it is not the JPEG that its name stands for")
                load_picture(data, 2 * MOST_PIXELS if digest in self._large else VIEW_SIDE**2)
            except InputError as error:
                raise Problem(
                    422, f"{_member(digest)} in the export is damaged ({error}); export the bank again"
                ) from None

    def picture(self, digest: str) -> bytes:
        return self._read(_member(digest), MAX_CHECKED_BYTES if digest in self._large else MAX_PICTURE_BYTES)

    def _record(self, position: int, item: ArchivedExample) -> Record:
        example = Example(item.kind, tuple(View(view.picture, view.box) for view in item.views), item.text or "")
        sizes = tuple(self._size(view.picture) for view in item.views)
        kept = item.model_dump(include={"label_id", "negative", "box", "source"})
        return Record(position=position, example=example, picture_bytes=sizes, **kept)

    def _checked(self, position: int, item: ArchivedChecked) -> CheckedRecord:
        image, size = (
            Checked(**item.model_dump(exclude={"after_examples", "source", "owner"})),
            self._size(item.picture),
        )
        return CheckedRecord(position=position, image=image, picture_bytes=size, source=item.source, owner=item.owner)

    def _size(self, digest: str) -> int:
        with _readable():
            return self.zip.getinfo(_member(digest)).file_size

    def _read(self, name: str, limit: int) -> bytes:
        with _readable():
            member = self.zip.getinfo(name)
            if member.file_size > limit or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Problem(413, f"{name} in the export is over {limit:,} bytes, or oddly compressed; export again")
            with self.zip.open(member) as file:
                return file.read(member.file_size + 1)


class _Rationed:
    """A file that raises `refusal` once more than `left` bytes are read from it. None is no limit."""

    def __init__(self, file: IO[bytes], left: int | None, refusal: Problem) -> None:
        self.file, self.left, self.refusal = file, left, refusal
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1, /) -> bytes:
        if self.left is None:
            return self.file.read(size)
        data = self.file.read(size if 0 <= size <= self.left else self.left + 1)
        self.left -= len(data)
        if self.left < 0:
            raise self.refusal
        return data


def _member(digest: str) -> str:
    return f"pictures/{digest}.jpg"


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, OSError, EOFError, RuntimeError) as error:
        raise Problem(422, "the file is not a whole VINO export; get one from GET /banks/{name}/export") from error
