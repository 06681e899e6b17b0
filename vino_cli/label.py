from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vino_cli.common import BankOption, Quality, Threshold, Url, connect, progress_bars, shown


class Format(StrEnum):
    coco = "coco"
    yolo = "yolo"
    csv = "csv"


def label(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Images, in any subfolders.")],
    bank: BankOption,
    out: Annotated[Path, typer.Option(help="labels.json for COCO, counts.csv, or a new folder for YOLO.")],
    kind: Annotated[Format | None, typer.Option("--format", help="By default, what --out suggests.")] = None,
    masks: Annotated[bool | None, typer.Option(help="On by default for COCO. For YOLO it gives polygons.")] = None,
    quality: Quality = Quality.auto,
    threshold: Threshold = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing COCO or CSV file.")] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Throw away an unfinished run.")] = False,
    ray: Annotated[bool, typer.Option("--ray", help="Spread the requests with Ray Data.")] = False,
    url: Url = None,
) -> None:
    """Label a whole folder. If it is stopped, the same command carries on."""
    from vino_cli.labelling import run, writers
    from vino_cli.labelling.journal import Journal, Pin
    from vino_cli.labelling.photos import photos_in
    from vino_client import Failure
    from vino_core.errors import InputError

    kind = kind or {".json": Format.coco, ".csv": Format.csv, "": Format.yolo}.get(out.suffix.lower())
    if kind is None:
        raise typer.BadParameter("cannot tell the format from --out; give --format")
    if out.exists() and (
        any(out.iterdir()) if out.is_dir() and kind is Format.yolo else kind is Format.yolo or not overwrite
    ):
        raise typer.BadParameter(f"{out} exists; name another{'' if kind is Format.yolo else ', or give --overwrite'}")
    if not (total := sum(1 for _ in photos_in(folder))):
        raise typer.BadParameter(f"there are no images in {folder}")
    out, masks = out.resolve(), kind is Format.coco if masks is None else masks and kind is not Format.csv

    with connect(url) as client, progress_bars() as progress:
        info = client.bank(bank)
        pin = Pin(str(folder.resolve()), bank, info.revision, client.model(), quality.value, threshold, masks)
        with Journal(out.with_name(f"{out.name}.progress"), pin, restart) as journal:
            task = progress.add_task("labelling", total=total, completed=sum(map(journal.has, photos_in(folder))))
            pending = (path for path in photos_in(folder) if not journal.has(path))
            labeller = run.Labeller(client.url, client.api_key, pin)
            failed = 0
            for path, outcome in (run.on_ray if ray else run.on_threads)(labeller, pending):
                journal.put(path, outcome)
                progress.advance(task)
                if isinstance(outcome, Failure):
                    progress.console.print(shown(f"skipped {path}: {outcome.error}"), soft_wrap=True)
                    failed += 1
            if failed >= total:
                journal.finish()
                raise InputError(f"none of the {total} images could be labelled, so nothing was written")
            if sum(1 for _ in journal.outcomes(folder)) < total:
                raise InputError(f"images vanished from {folder} during the run; the same command carries on")
            writers.write(
                kind.value, out, writers.Labelled(folder, info.labels, masks, lambda: journal.outcomes(folder))
            )
            journal.finish()
    print(f"Labelled {total - failed} of {total} images into {shown(out)}")
