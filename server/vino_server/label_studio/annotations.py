"""Keeping a bank in step with annotations. Each that is submitted is a checked image, and owns it alone."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from vino_server.label_studio.layout import Layout
from vino_server.label_studio.studio import Annotation, Task, fetched, latest
from vino_server.services.wiring import Services
from vino_server.storage import edits
from vino_server.storage.backend import Place

SOURCE = "label-studio:annotation:"
OWNER = "label-studio:task:"

_turns: WeakValueDictionary[Place, asyncio.Lock] = WeakValueDictionary()


@dataclass(frozen=True)
class Annotations:
    """In one process, a bank's changes are made in order of arrival."""

    parts: Services
    place: Place

    async def learn(self, layout: Layout, task: Task, annotation: Annotation) -> None:
        """Another replica may have been quicker with a later event, so Label Studio has the last word."""
        async with self._turn():
            while True:
                await self._store(layout, task, annotation)
                now = await latest(self.parts.settings, annotation)
                if now is None:
                    return await self._drop([annotation.id])
                if (now.result, now.was_cancelled) == (annotation.result, annotation.was_cancelled):
                    return None
                annotation = now

    async def forget(self, ids: Iterable[int]) -> None:
        async with self._turn():
            await self._drop(ids)

    async def forget_tasks(self, ids: Iterable[int | None]) -> None:
        owners = {f"{OWNER}{id}" for id in ids}
        async with self._turn():
            bank = await self.parts.banks.update(
                self.place, lambda bank: edits.without_checked(bank, lambda r: str(r.owner).split("/")[0] in owners)
            )
        # Annotations that 0.3.0 and earlier stored are plain examples, which do not name their task.
        sources = {str(record.source).partition(SOURCE)[2] for record in bank.records.values()}
        older = [Annotation(id=int(id)) for id in sources if id.isdecimal()]
        await self.forget([item.id for item in older if await latest(self.parts.settings, item) is None])

    def _turn(self) -> asyncio.Lock:
        return _turns.setdefault(self.place, asyncio.Lock())

    async def _store(self, layout: Layout, task: Task, annotation: Annotation) -> None:
        if annotation.was_cancelled:
            return await self._drop([annotation.id])
        parts, user, source = self.parts, self.place.user, f"{SOURCE}{annotation.id}"
        names = layout.names_in((await parts.banks.call(parts.store.read, self.place)).label_ids)
        async with fetched(parts.settings, task.data.get(layout.field)) as upload:
            marks = layout.marks(annotation.result or [], names, *await parts.intake.size(user, upload))
            lesson = await parts.teaching.from_marks(user, upload, marks, source, complete=True)
        assert lesson.checked
        # Nobody could mark a label that the project does not offer.
        known = {*names.values(), *lesson.checked.labels}
        checked = replace(lesson.checked, owner=f"{OWNER}{task.id}/{annotation.id}", known=known)
        await parts.teaching.teach(self.place, replace(lesson, checked=checked), replacing=source)
        return None

    async def _drop(self, ids: Iterable[int]) -> None:
        sources = {f"{SOURCE}{id}" for id in ids}
        await self.parts.banks.update(self.place, lambda bank: edits.without(bank, lambda r: r.source in sources))
