"""A bank as one ZIP file: `bank.json`, and `pictures/<digest>.jpg`, from which any model can open it.

It may also hold `learned/<fingerprint>.safetensors`: the vectors and the fit that one model made of those.
"""

import zipfile
import zlib
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import IO

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors import numpy as safe_numpy

from vino_core.bank.checked import MOST_PIXELS, Checked
from vino_core.bank.examples import VIEW_SIDE, Example, View
from vino_core.data.digests import digest_of
from vino_core.data.images import load_picture
from vino_core.errors import InputError, LimitError
from vino_core.stored.manifest import ArchivedChecked, ArchivedExample, ArchivedLabel, ArchivedView, Manifest
from vino_core.stored.records import Bank, CheckedRecord, Head, Label, LaterFormatError, Record

MANIFEST = "bank.json"
FIT = "fit"
"""Its key among a bank's derived values."""
MIB = 1 << 20
MAX_MANIFEST_BYTES, MAX_LEARNED_BYTES = 48 * MIB, 2048 * MIB
MAX_VALUES_AN_EXAMPLE, MAX_VALUES_A_CHECKED_BOX = 40, 6
MAX_PICTURE_BYTES, MAX_CHECKED_BYTES = 4 * MIB, 48 * MIB
DIRECTORY_BYTES_AN_EXAMPLE = 400
ZIP_END_BYTES = 70_000
"""The records that end a ZIP, with the longest comment."""
BATCH = 8
_DAMAGE = zipfile.BadZipFile, zlib.error, SafetensorError, KeyError, ValueError, OSError, EOFError, RuntimeError


@dataclass(frozen=True)
class Limits:
    """On the size of a stranger's export."""

    items: int
    """Examples and checked images."""
    checked_boxes: int
    refusal: Exception


def write_archive(
    file: IO[bytes],
    bank: Bank,
    pictures: Callable[[Sequence[str]], dict[str, bytes]],
    learned: Mapping[str, Mapping[str, bytes]],
) -> bool:
    """`learned` has derived values by fingerprint. False if a picture was deleted meanwhile, and is missing."""
    with _valid():
        manifest = _manifest_of(bank)
    digests = list(bank.picture_bytes)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(exclude_defaults=True), zipfile.ZIP_DEFLATED)
        for start in range(0, len(digests), BATCH):
            for digest, data in pictures(digests[start : start + BATCH]).items():
                archive.writestr(_member(digest), data)
        for fingerprint, derived in learned.items():
            arrays = {key: np.frombuffer(value, np.uint8) for key, value in derived.items()}
            archive.writestr(_learned_member(fingerprint), safe_numpy.save(arrays))
        return len(archive.namelist()) == 1 + len(digests) + len(learned)


def _manifest_of(bank: Bank) -> Manifest:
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
    return Manifest(
        format=bank.format, next_label_id=bank.head.next_label_id, labels=labels, examples=examples, checked=checked
    )


class Archive:
    """An export, trusted in nothing: sizes are checked before reading, and no name in it is ever used as a path."""

    def __init__(self, file: IO[bytes], limits: Limits | None = None) -> None:
        # Opening a ZIP reads its whole directory into memory, so what may be read until it is open is rationed.
        rationed = _Rationed(file, limits)
        with _readable():
            self.zip = zipfile.ZipFile(rationed)
        rationed.limits = None
        text = self._read(MANIFEST, MAX_MANIFEST_BYTES)
        if limits:
            most = MAX_VALUES_AN_EXAMPLE * max(limits.items, 1000) + MAX_VALUES_A_CHECKED_BOX * limits.checked_boxes
            if sum(map(text.count, (b",", b"[", b"{"))) > most:
                raise limits.refusal
        try:
            with _valid():
                manifest = Manifest.model_validate_json(text)
        except LaterFormatError as error:
            raise InputError(f"the export {error}") from None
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
                raise InputError(
                    f"{_member(digest)} in the export is damaged ({error}); export the bank again"
                ) from None

    def picture(self, digest: str) -> bytes:
        return self._read(_member(digest), MAX_CHECKED_BYTES if digest in self._large else MAX_PICTURE_BYTES)

    def learned(self, fingerprint: str) -> dict[str, bytes]:
        """The derived values of that model, if the export has them."""
        if (name := _learned_member(fingerprint)) not in self.zip.namelist():
            return {}
        with _readable():
            return {key: array.tobytes() for key, array in safe_numpy.load(self._read(name, MAX_LEARNED_BYTES)).items()}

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
                raise LimitError(f"{name} in the export is over {limit:,} bytes, or oddly compressed; export again")
            with self.zip.open(member) as file:
                return file.read(member.file_size + 1)


class _Rationed:
    """While it has `limits`, a file that refuses to give more bytes than an export's directory takes."""

    def __init__(self, file: IO[bytes], limits: Limits | None) -> None:
        self.file, self.limits = file, limits
        self.left = ZIP_END_BYTES + DIRECTORY_BYTES_AN_EXAMPLE * limits.items if limits else 0
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1, /) -> bytes:
        if self.limits is None:
            return self.file.read(size)
        data = self.file.read(size if 0 <= size <= self.left else self.left + 1)
        self.left -= len(data)
        if self.left < 0:
            raise self.limits.refusal
        return data


def _member(digest: str) -> str:
    return f"pictures/{digest}.jpg"


def _learned_member(fingerprint: str) -> str:
    return f"learned/{fingerprint}.safetensors"


@contextmanager
def _valid() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (MANIFEST, *first["loc"])))
        raise InputError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from None


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError("the file is not a whole VINO export; get one from GET /banks/{name}/export") from error
