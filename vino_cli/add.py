from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vino_cli.common import BankOption, Url, Window, connect, numbers, progress_bars, shown

if TYPE_CHECKING:
    from vino_cli.lessons import Plan
    from vino_client import Client, Mark
    from vino_client.replies import BankInfo

BANK_LIMITS = ("MAX_EXAMPLES", "MAX_LABELS", "MAX_CHECKED", "MAX_BANKS", "MAX_USER_BYTES")
"""A 413 that names one of these would meet every later file too."""


def add(
    bank: BankOption,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, help="Images; a folder of crops; or a COCO, YOLO or Pascal VOC set."),
    ] = None,
    label: Annotated[str | None, typer.Option("--label", "-l", help="The class of the boxes, crops or text.")] = None,
    box: Annotated[list[str] | None, typer.Option(help="[label=]x1,y1,x2,y2 in pixels. Repeatable.")] = None,
    point: Annotated[list[str] | None, typer.Option(help="[label=]x,y: a click on the object. Repeatable.")] = None,
    text: Annotated[str | None, typer.Option(help="A few words, for a class with no example yet.")] = None,
    negative: Annotated[bool, typer.Option("--negative", help="These show what not to find.")] = False,
    complete: Annotated[bool, typer.Option("--complete", help="Every object in these images is marked.")] = False,
    per_class: Annotated[
        int | None, typer.Option(min=1, help="Examples a class from a set or folder: 20, or with --complete all.")
    ] = None,
    images: Annotated[Path | None, typer.Option(exists=True, help="Where a set's images are.")] = None,
    region: Annotated[str | None, typer.Option(help="x1,y1,x2,y2: with --complete, the part that is marked.")] = None,
    window: Window = None,
    url: Url = None,
) -> None:
    """Add examples or checked images to a bank, which is created if it is new.

    An image without --box or --point is a crop, or with --complete an image that holds no object.
    A folder of crops has a subfolder for each label.
    """
    from vino_cli.lessons import Plan
    from vino_core.errors import InputError

    def mark(given: str, names: str) -> "Mark":
        own, _, place = given.rpartition("=")
        if not (own or label or negative):
            raise typer.BadParameter("--box and --point need --label")
        common: Mark = {"label": own or label, "negative": negative}
        values = numbers(place, names)
        return {**common, "point": values} if len(values) == 2 else {**common, "box": values}

    if negative and (text or complete):
        raise typer.BadParameter("--negative goes with boxes, points or crops, and not with --text or --complete")
    if region and not (complete and paths and len(paths) == 1 and paths[0].is_file()):
        raise typer.BadParameter("--region goes with --complete and one image")
    part = numbers(region, "x1,y1,x2,y2") if region else None
    plan = Plan(bank, label, negative, complete, per_class, images, part, window)
    if text:
        if not label:
            raise typer.BadParameter("--text needs --label")
        plan.add_text(label, text)
    if marks := [mark(given, "x1,y1,x2,y2") for given in box or []] + [mark(given, "x,y") for given in point or []]:
        if not paths or len(paths) > 1:
            raise typer.BadParameter("--box and --point need one image")
        plan.add_scene(paths[0], marks)
    for path in [] if marks else paths or []:
        plan.add_path(path)
    for line in [f"skipped {fault}" for fault in plan.faults] + plan.notes:
        typer.echo(shown(line), err=True)
    if plan.steps:
        with connect(url) as client:
            _send(plan, client)
    elif not plan.faults:
        raise typer.BadParameter("found no examples to add; see vino add --help")
    if plan.faults:
        raise InputError(f"skipped {len(plan.faults)} files or boxes; mend them and run the same command again")


def _send(plan: "Plan", client: "Client") -> None:
    from vino_client import VinoError
    from vino_core.errors import InputError

    added, info, labels_then, drawn = 0, None, {}, set()
    with progress_bars() as progress:
        for step in progress.track(plan.steps, description="adding") if len(plan.steps) > 1 else plan.steps:
            try:
                replies = step.send(client)
            except (VinoError, InputError, OSError) as error:
                if len(plan.steps) == 1 or (
                    isinstance(error, VinoError) and not _blames_file(error.status, str(error))
                ):
                    raise
                plan.faults.append(fault := f"{step.subject}: {error}")
                progress.console.print(shown(f"skipped {fault}"), soft_wrap=True)
                continue
            for reply in replies:
                added, info = added + len(reply.prompts), reply.bank
                if reply.checked:
                    labels_then[step] = info.label_count
                    drawn |= {box.label for box in reply.checked.boxes}
    if info is None:
        return
    # A checked image speaks only of the labels that the bank had by then.
    for step in [step for step, count in labels_then.items() if count < info.label_count]:
        info = step.send(client)[-1].bank
    if drawn and (absent := [item.name for item in info.labels if item.name not in drawn]):
        typer.echo(shown(f"these images now say that they hold no {', '.join(absent[:20])}"), err=True)
    print(f"Added {f'{len(labels_then)} checked images' if labels_then else added}. {_holdings(info)}")


def _blames_file(status: int, detail: str) -> bool:
    from vino_client.errors import FILE_FAULTS

    return status in FILE_FAULTS and not any(f"(VINO_{limit}" in detail for limit in BANK_LIMITS)


def _holdings(bank: "BankInfo") -> str:
    holds = ", ".join(f"{shown(item.name)} {item.examples + item.checked_boxes}" for item in bank.labels[:20])
    return f"Bank {bank.name} now has: {holds or 'no objects'}{', ...' if bank.label_count > 20 else ''}"
