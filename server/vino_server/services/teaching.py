"""From uploads to examples in a bank."""

from collections.abc import Sequence
from dataclasses import dataclass

from vino_core.bank.checked import cut_checked
from vino_core.bank.examples import CROP_SIDE, Example, Pictures, cut_boxes, cut_crop
from vino_core.data.boxes import checked_box
from vino_core.errors import InputError
from vino_core.stored.additions import with_checked, with_examples, without_unused_labels
from vino_core.stored.records import Bank, CheckedDraft, CheckedRecord, Draft, Record
from vino_server.messages.fields import Mark, PromptFields
from vino_server.messages.problems import over_limit, refusal
from vino_server.messages.uploads import Upload
from vino_server.services.banks import Banks
from vino_server.services.intake import Intake
from vino_server.services.worker import Worker
from vino_server.storage import edits
from vino_server.storage.backend import Place

Stored = list[Record] | CheckedRecord


@dataclass(frozen=True)
class Lesson:
    """Examples, or else a checked image."""

    drafts: list[Draft]
    pictures: Pictures
    checked: CheckedDraft | None = None

    def given_to(self, bank: Bank) -> tuple[Bank, Stored]:
        sizes = {digest: len(data) for digest, data in self.pictures.items()}
        bank, stored = (
            with_checked(bank, self.checked, sizes) if self.checked else with_examples(bank, self.drafts, sizes)
        )
        return without_unused_labels(bank), stored


class Teaching:
    def __init__(self, banks: Banks, intake: Intake, worker: Worker) -> None:
        self.banks, self.intake, self.worker, self.engine = banks, intake, worker, worker.engine

    async def lesson(self, user: str, fields: PromptFields) -> Lesson:
        if fields.text is not None:
            return Lesson([Draft(Example("text", text=fields.text), fields.label, source=fields.source)], {})
        if fields.boxes is not None:
            return await self.from_marks(
                user, fields.image[0], fields.boxes, fields.source, fields.complete, fields.region
            )
        lesson = Lesson([], {})
        for upload in fields.image:
            async with self.intake.picture(user, upload, lambda *_: CROP_SIDE) as picture:
                example, pictures = await self.intake.threads.run(user, cut_crop, picture)
            lesson.drafts.append(Draft(example, fields.label, fields.negative, source=fields.source))
            lesson.pictures.update(pictures)
        return lesson

    async def from_marks(
        self,
        user: str,
        upload: Upload,
        marks: Sequence[Mark],
        source: str | None = None,
        complete: bool = False,
        region: Sequence[float] | None = None,
    ) -> Lesson:
        limits = self.intake.settings
        if len(marks) > limits.max_boxes:
            raise over_limit("boxes a request", limits.max_boxes, "max_boxes", "send fewer at a time")
        if sum(mark.point is not None for mark in marks) > limits.max_images:
            raise over_limit("points a request", limits.max_images, "max_images", "send fewer at a time")
        async with self.intake.picture(user, upload) as picture:
            boxes = []
            for index, mark in enumerate(marks):
                try:
                    given = (
                        await self.worker.run(user, self.engine.box_at(picture, mark.point)) if mark.point else mark.box
                    )
                    boxes.append(checked_box(given or [], picture.width, picture.height))
                except InputError as error:
                    raise refusal(error, f"boxes[{index}]") from error
            if complete:
                image, pictures = await self.intake.threads.run(user, cut_checked, picture, boxes, region)
                return Lesson([], pictures, CheckedDraft(image, [mark.label or "" for mark in marks], source))
            examples, pictures = await self.intake.threads.run(user, cut_boxes, picture, boxes)
        rows = zip(examples, marks, boxes, strict=True)
        return Lesson([Draft(example, mark.label, mark.negative, box, source) for example, mark, box in rows], pictures)

    async def embed(self, user: str, lesson: Lesson) -> dict[str, bytes]:
        """A checked image is embedded later, since the bank as a whole decides which of its boxes serve as examples."""
        examples = list(dict.fromkeys(draft.example for draft in lesson.drafts))
        return (
            await self.worker.run(user, self.engine.embed(examples, lesson.pictures), cached=True) if examples else {}
        )

    async def teach(self, place: Place, lesson: Lesson, replacing: str | None = None) -> tuple[Bank, Stored]:
        """All of the lesson or none of it. Whatever else has the source `replacing` goes in the same change."""
        stored: Stored = []

        def edit(bank: Bank) -> Bank:
            nonlocal stored
            bank, stored = lesson.given_to(bank)
            if replacing is None:
                return bank
            ids = {record.id for record in stored} if isinstance(stored, list) else {stored.id}
            return edits.without(bank, lambda record: record.source == replacing and record.id not in ids)

        def refuse_before_the_work() -> None:
            bank = self.banks.store.read(place)
            self.banks.store.check_limits(place, bank, edit(bank))

        await self.banks.call(refuse_before_the_work)
        derived = await self.embed(place.user, lesson)
        return await self.banks.update(place, edit, lesson.pictures.__getitem__, derived), stored
