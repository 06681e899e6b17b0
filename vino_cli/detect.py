from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from vino_cli.common import (
    VIDEO_SUFFIXES,
    BankOrExport,
    ObjectSize,
    Quality,
    Region,
    Step,
    Threshold,
    Url,
    Window,
    detect_options,
    numbers,
    shown,
)
from vino_cli.inputs import Kind, kind_of

NOT_FOLDERS = {".csv", ".json", ".txt", *VIDEO_SUFFIXES, *Kind.large.suffixes}


def detect(
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="Images of any size, or videos.")],
    bank: BankOrExport,
    out: Annotated[
        Path | None, typer.Option(help="The result as a picture, a video or GeoJSON; or a folder for several.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each file's result as a line of JSON.")] = False,
    masks: Annotated[bool, typer.Option("--masks", help="Outline and measure each object.")] = False,
    table: Annotated[Path | None, typer.Option(help="A CSV file, with a row for each object.")] = None,
    crops: Annotated[Path | None, typer.Option(help="A new folder, for a picture of each object.")] = None,
    quality: Quality = Quality.auto,
    threshold: Threshold = None,
    region: Region = None,
    object_size: ObjectSize = None,
    window: Window = None,
    step: Step = 1,
    line: Annotated[str | None, typer.Option(help="x1,y1,x2,y2: count what crosses this line in a video.")] = None,
    counts: Annotated[Path | None, typer.Option(help="A CSV file of a video's counts for each frame.")] = None,
    tracks: Annotated[Path | None, typer.Option(help="A text file of a video's tracks, in MOT form.")] = None,
    url: Url = None,
) -> None:
    """Find a bank's objects in images or videos, and print the counts."""
    from vino_cli.finders import open_finder
    from vino_cli.objects import HEADER, Objects
    from vino_cli.spreadsheets import spreadsheet
    from vino_cli.stills import detect_large, detect_photos
    from vino_client.errors import FILE_FAULTS, VinoError
    from vino_core.errors import InputError

    kinds = {file: kind_of(file, bool(window or (out and out.suffix.lower() == ".geojson"))) for file in files}
    if (step > 1 or line) and Kind.video not in kinds.values():
        raise typer.BadParameter("--step and --line go with a video")
    if (counts or tracks) and list(kinds.values()) != [Kind.video]:
        raise typer.BadParameter("--counts and --tracks go with one video")
    if crops and ((crops.exists() and any(crops.iterdir())) or len({file.name for file in kinds}) < len(kinds)):
        raise typer.BadParameter("--crops needs a new or empty folder, and files of different names")
    outputs = {file: _output(file, kind, out) for file, kind in kinds.items()} if out else {}
    written = [path.resolve() for path in (*outputs.values(), table, counts, tracks) if path]
    if len(set(written)) < len(written):
        raise typer.BadParameter(
            "several results would get one name; give --out a folder, and files of different names"
        )
    if set(written) & {file.resolve() for file in files}:
        raise typer.BadParameter("a result would overwrite an input file")
    options = detect_options(quality, threshold, masks, region, object_size)
    if Kind.video in kinds.values():
        from vino_cli.video.counting import Line
        from vino_cli.video.run import Wanted, follow

        crossed = Line.through(*numbers(line, "x1,y1,x2,y2")) if line else None

    whole = True
    with open_finder(bank, url) as finder, ExitStack() as stack:
        objects = Objects(stack.enter_context(spreadsheet(table, HEADER)) if table else None, crops)
        for kind, group in groupby(files, kinds.get):
            if kind is Kind.photo:
                whole &= detect_photos(group, finder, options, outputs, objects, as_json)
                continue
            for file in group:
                try:
                    if kind is Kind.large:
                        detect_large(file, finder, options, window, outputs.get(file), objects, as_json)
                    else:
                        wanted = Wanted(step, crossed, outputs.get(file), counts, tracks, as_json)
                        follow(file, finder, options, wanted, objects)
                except (InputError, VinoError) as error:
                    if isinstance(error, VinoError) and error.status not in FILE_FAULTS:
                        raise
                    typer.echo(shown(f"error: {error}"), err=True)
                    whole = False
    raise typer.Exit(not whole)


def _output(file: Path, kind: Kind, out: Path) -> Path:
    if out.suffix.lower() in kind.suffixes:
        return out
    if out.is_dir() or not (out.suffix.lower() in NOT_FOLDERS or out.exists()):
        return out / (file.name + kind.ending)
    raise typer.BadParameter(f"for {file}, --out is a folder or ends in {' or '.join(kind.suffixes)}")
