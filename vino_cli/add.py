from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vino_cli.common import BankOption, Url, connect, numbers, progress_bars, shown

if TYPE_CHECKING:
    from vino_client import Client, Mark
    from vino_client.replies import Added
    from vino_core.data.formats.labelled import LabelledImage

Step = tuple[object, Callable[["Client"], "Added"]]
SET_SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".names")


def add(
    bank: BankOption,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, help="Images; a folder of crops; a COCO file; or a YOLO or Pascal VOC folder."),
    ] = None,
    label: Annotated[str | None, typer.Option("--label", "-l", help="The class of the boxes, crops or text.")] = None,
    box: Annotated[list[str] | None, typer.Option(help="x1,y1,x2,y2 in the image's pixels. Repeatable.")] = None,
    point: Annotated[list[str] | None, typer.Option(help="x,y: a click on the object. Repeatable.")] = None,
    text: Annotated[str | None, typer.Option(help="A few words, for a class with no example yet.")] = None,
    negative: Annotated[bool, typer.Option("--negative", help="These show what not to find.")] = False,
    per_class: Annotated[int, typer.Option(min=1, help="The most examples a class from a set or folder.")] = 20,
    images: Annotated[Path | None, typer.Option(exists=True, help="Where a set's images are.")] = None,
    url: Url = None,
) -> None:
    """Add examples to a bank, which is created if it is new.

    An image without --box or --point is a crop. A folder of crops has a subfolder for each label.
    """
    from vino_client import VinoError
    from vino_core.errors import InputError

    steps: list[Step] = []
    marks: list[Mark] = [{"label": label, "box": numbers(b, "x1,y1,x2,y2"), "negative": negative} for b in box or []]
    marks += [{"label": label, "point": numbers(p, "x,y"), "negative": negative} for p in point or []]
    if text:
        if not label:
            raise typer.BadParameter("--text needs --label")
        steps.append(("--text", lambda client: client.describe(bank, label, text)))
    if marks:
        if not paths or len(paths) > 1 or not (label or negative):
            raise typer.BadParameter("--box and --point need one image and --label")
        steps.append((paths[0], lambda client: client.add(bank, paths[0], marks, paths[0].name)))
    for path in [] if marks else paths or []:
        steps += _steps_of(path, bank, label, negative, per_class, images)
    if not steps:
        raise typer.BadParameter("found no examples to add; see vino add --help")

    added, failed, reply = 0, 0, None
    with connect(url) as client, progress_bars() as progress:
        for subject, step in progress.track(steps, description="adding") if len(steps) > 1 else steps:
            try:
                reply = step(client)
                added += len(reply.prompts)
            except (VinoError, InputError, OSError) as error:
                if len(steps) == 1 or (isinstance(error, VinoError) and error.status != 422):
                    raise
                progress.console.print(shown(f"skipped {subject}: {error}"), soft_wrap=True)
                failed += 1
    if reply:
        holds = ", ".join(f"{shown(item.name)} {item.examples}" for item in reply.bank.labels[:20])
        print(f"Added {added}. Bank {bank} now has: {holds}{', ...' if reply.bank.label_count > 20 else ''}")
    if failed:
        raise InputError(f"{failed} of {len(steps)} files were skipped; mend them and run the same command again")


def _steps_of(
    path: Path, bank: str, label: str | None, negative: bool, per_class: int, images: Path | None
) -> list[Step]:
    from vino_core.data.formats.labelled import files_in, spread_sample
    from vino_core.data.formats.sets import read_set

    labelled = read_set(path, images) if path.is_dir() or path.suffix.lower() in SET_SUFFIXES else None
    if labelled is not None:
        if label or negative:
            raise typer.BadParameter("a labelled set brings its own labels; leave out --label and --negative")
        return [(image.path, partial(_add_labelled, bank, image)) for image in spread_sample(labelled, per_class)]
    crops: dict[str | None, list[Path]] = {}
    for file in files_in(path) if path.is_dir() else [path]:
        folders = file.relative_to(path).parts[:-1]
        if not (label or folders or negative):
            raise typer.BadParameter(f"{file} has no label; give --label, or put it in a subfolder named for its class")
        crops.setdefault(label or (folders[0] if folders else None), []).append(file)

    def add_crop(name: str | None, file: Path, client: "Client") -> "Added":
        return client.add_crops(bank, name, [file], negative, shown(file.name))

    return [(file, partial(add_crop, name, file)) for name, files in crops.items() for file in files[:per_class]]


def _add_labelled(bank: str, image: "LabelledImage", client: "Client") -> "Added":
    from vino_core.data.formats.sets import checked_size

    checked_size(image)
    marks: list[Mark] = [{"label": item.label, "box": item.box} for item in image.annotations]
    return client.add(bank, image.path, marks, shown(image.path.name))
