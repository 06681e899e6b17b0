"""Labelling the photos that a target lacks, so that a run that is stopped can carry on."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from vino_cli.common import progress_bars, shown
from vino_cli.labelling.cluster import Cluster
from vino_cli.labelling.target import Target
from vino_client import Failure
from vino_client.client import DetectOptions
from vino_client.finder import Finder, Outcome
from vino_client.journal import Journal, stamp_of
from vino_core.errors import InputError


def label_photos(
    source: Path,
    photos: Callable[[], Iterable[Path]],
    target: Target,
    opening: AbstractContextManager[Finder | Cluster],
    options: DetectOptions,
    restart: bool,
) -> str:
    """Returns what to tell the user. The model is not loaded unless a photo is new."""

    def new() -> Iterator[Path]:
        return (photo for photo in photos() if not target.has(photo))

    if not (everything := sum(1 for _ in photos())):
        raise InputError(f"there are no images in {source}")
    if not (total := sum(1 for _ in new())):
        target.write(lambda: iter(()))
        return f"All {everything} images are in {target.path} already"
    with opening as finder, progress_bars() as progress:
        target.expect(finder.labels)
        pin = {"folder": str(source.resolve()), **finder.pin, **options}
        with Journal(target.path.with_name(f"{target.path.name}.progress"), pin, restart) as journal:

            def is_done(photo: Path) -> bool:
                return journal.has(_key(photo), stamp_of(photo))

            def outcomes() -> Iterator[tuple[Path, Outcome]]:
                return ((photo, outcome) for photo in new() if (outcome := journal.get(_key(photo))))

            task, failed = progress.add_task("labelling", total=total, completed=sum(map(is_done, new()))), 0
            for photo, outcome in finder.each((photo for photo in new() if not is_done(photo)), Path, options):
                journal.put(_key(photo), outcome, stamp_of(photo))
                progress.advance(task)
                if isinstance(outcome, Failure):
                    progress.console.print(shown(f"skipped {photo}: {outcome.error}"), soft_wrap=True)
                    failed += 1
            if failed >= everything:
                journal.finish()
                raise InputError(f"none of the {total} images could be labelled, so nothing was written")
            if sum(1 for _ in photos()) < everything:
                raise InputError(f"images vanished from {source} during the run; the same command carries on")
            target.write(outcomes)
            journal.finish()
    kept = f", and kept {everything - total} as they were" if everything > total else ""
    return f"Labelled {total - failed} of {total} images into {target.path}{kept}"


def _key(photo: Path) -> bytes:
    return os.fsencode(photo.parent.resolve() / photo.name)
