"""A bank as one ZIP file: `bank.json`, and `pictures/<digest>.jpg`. It holds no vectors, so any model can open it."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Annotated, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, StringConstraints, ValidationError, model_validator

from vino_core.bank.examples import VIEW_SIDE, Example, View
from vino_core.data.digests import digest_of
from vino_core.data.images import load_picture
from vino_core.errors import InputError
from vino_server.messages.fields import Description, LabelName, Source, Threshold
from vino_server.messages.problems import Problem, invalid_fields, over_limit
from vino_server.settings import MIB, Settings
from vino_server.storage.records import FORMAT, Bank, Head, Label, Record

MANIFEST = "bank.json"
MAX_MANIFEST_BYTES = 48 * MIB
MAX_VALUES_AN_EXAMPLE = 40
MAX_PICTURE_BYTES = 4 * MIB
DIRECTORY_BYTES_AN_EXAMPLE = 400
ZIP_END_BYTES = 70_000
"""The records that end a ZIP, with the longest comment."""
BATCH = 32

Share = Annotated[float, Field(ge=0, le=1)]
LabelId = Annotated[int, Field(ge=0, lt=1_000_000)]


class ArchivedView(BaseModel):
    picture: Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
    box: tuple[Share, Share, Share, Share]

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        if min(self.box[2] - self.box[0], self.box[3] - self.box[1]) < 1e-8:
            raise ValueError("the box is empty")
        return self


class ArchivedExample(BaseModel):
    label_id: LabelId | None
    negative: bool
    kind: Literal["box", "crop", "text"]
    views: list[ArchivedView]
    text: Description | None
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None
    source: Source | None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.views) not in {"box": (1, 2), "crop": (1,), "text": (0,)}[self.kind]:
            raise ValueError("the views do not fit the kind")
        if (self.kind == "text") != (self.text is not None) or (self.kind == "text" and self.negative):
            raise ValueError("the text does not fit the kind")
        if self.label_id is None and not self.negative:
            raise ValueError("only a negative may go without a label")
        return self


class ArchivedLabel(BaseModel):
    id: LabelId
    name: LabelName
    threshold: Threshold | None


class Manifest(BaseModel):
    format: int
    next_label_id: LabelId
    labels: list[ArchivedLabel]
    examples: list[ArchivedExample]

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        ids, names = {label.id for label in self.labels}, {label.name for label in self.labels}
        if not len(ids) == len(names) == len(self.labels) or max(ids, default=-1) >= self.next_label_id:
            raise ValueError("two labels share an id or a name, or an id is not below next_label_id")
        if ids != {example.label_id for example in self.examples} - {None}:
            raise ValueError("the labels are not those that the examples use")
        return self


class _Version(BaseModel):
    format: int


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
    manifest = Manifest(format=FORMAT, next_label_id=bank.head.next_label_id, labels=labels, examples=examples)
    digests = list(bank.picture_bytes)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(), zipfile.ZIP_DEFLATED)
        for start in range(0, len(digests), BATCH):
            for digest, data in pictures(digests[start : start + BATCH]).items():
                archive.writestr(_member(digest), data)
        return len(archive.namelist()) == len(digests) + 1


class Archive:
    """An upload, trusted in nothing: sizes are checked before reading, and no name in it is ever used as a path."""

    def __init__(self, file: IO[bytes], settings: Settings) -> None:
        too_many = over_limit("examples a bank", settings.max_examples, "max_examples", "import a smaller bank")
        # Opening a ZIP reads its whole directory into memory, so what may be read until it is open is rationed.
        rationed = _Rationed(file, ZIP_END_BYTES + DIRECTORY_BYTES_AN_EXAMPLE * settings.max_examples, too_many)
        with _readable():
            self.zip = zipfile.ZipFile(rationed)
        rationed.left = None
        text = self._read(MANIFEST, MAX_MANIFEST_BYTES)
        if sum(map(text.count, (b",", b"[", b"{"))) > MAX_VALUES_AN_EXAMPLE * max(settings.max_examples, 1000):
            raise too_many
        try:
            if (version := _Version.model_validate_json(text).format) != FORMAT:
                raise Problem(422, f"the export is in format {version} and this server reads {FORMAT}; upgrade it")
            manifest = Manifest.model_validate_json(text)
        except ValidationError as error:
            raise invalid_fields(error.errors(), MANIFEST) from None
        records = [self._record(position, item) for position, item in enumerate(manifest.examples)]
        labels = {label.id: Label(name=label.name, threshold=label.threshold) for label in manifest.labels}
        head = Head(labels=labels, next_label_id=manifest.next_label_id, next_position=len(records))
        self.bank = Bank("", "", head, {record.id: record for record in records})

    def check_pictures(self) -> None:
        for digest in self.bank.picture_bytes:
            try:
                if digest_of(data := self.picture(digest)) != digest or not data.startswith(b"\xff\xd8"):
                    raise InputError("it is not the JPEG that its name stands for")
                load_picture(data, VIEW_SIDE**2)
            except InputError as error:
                raise Problem(
                    422, f"{_member(digest)} in the export is damaged ({error}); export the bank again"
                ) from None

    def picture(self, digest: str) -> bytes:
        return self._read(_member(digest), MAX_PICTURE_BYTES)

    def _record(self, position: int, item: ArchivedExample) -> Record:
        example = Example(item.kind, tuple(View(view.picture, view.box) for view in item.views), item.text or "")
        with _readable():
            sizes = tuple(self.zip.getinfo(_member(view.picture)).file_size for view in item.views)
        kept = item.model_dump(include={"label_id", "negative", "box", "source"})
        return Record(position=position, example=example, picture_bytes=sizes, **kept)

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
