import shutil
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    detect_options,
    shown,
)
from vino_cli.detect import detect

if TYPE_CHECKING:
    from vino_cli.labelling.target import Target


class Format(StrEnum):
    coco = "coco"
    yolo = "yolo"
    csv = "csv"
    mot = "mot"


FORMATS = {".json": Format.coco, ".csv": Format.csv, ".txt": Format.mot, "": Format.yolo}


def label(
    source: Annotated[Path, typer.Argument(exists=True, help="A folder of images, in any subfolders; or a video.")],
    bank: BankOrExport,
    out: Annotated[Path, typer.Option(help="labels.json for COCO, counts.csv, tracks.txt, or a folder for YOLO.")],
    kind: Annotated[Format | None, typer.Option("--format", help="By default, what --out suggests.")] = None,
    masks: Annotated[bool | None, typer.Option(help="On by default for COCO. For YOLO it gives polygons.")] = None,
    val: Annotated[float | None, typer.Option(min=0, max=0.9, help="YOLO: the share to validate on, 0.2.")] = None,
    copy: Annotated[bool, typer.Option("--copy", help="YOLO: copy the images, so that the folder can move.")] = False,
    step: Step = 1,
    quality: Quality = Quality.auto,
    threshold: Threshold = None,
    region: Region = None,
    object_size: ObjectSize = None,
    append: Annotated[bool, typer.Option("--append", help="Add new photos to a COCO or CSV file.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file; or in a YOLO folder, the labels that nobody edited.")
    ] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Throw away an unfinished run.")] = False,
    ray: Annotated[bool, typer.Option("--ray", help="Run the model in Ray Data's actors, one a GPU.")] = False,
    url: Url = None,
) -> None:
    """Label a folder or a video. If it is stopped, the same command carries on. A YOLO folder gains only new photos."""
    from vino_cli.finders import open_finder
    from vino_cli.labelling.cluster import open_cluster
    from vino_cli.labelling.coco import CocoFile
    from vino_cli.labelling.counts import CountsFile
    from vino_cli.labelling.photos import is_our_set, photos_in
    from vino_cli.labelling.run import label_photos
    from vino_cli.labelling.training_set import TrainingSet

    is_video = not source.is_dir()
    if (kind := kind or FORMATS.get(out.suffix.lower())) is None:
        raise typer.BadParameter("cannot tell the format from --out; give --format")
    if is_video and source.suffix.lower() not in VIDEO_SUFFIXES:
        raise typer.BadParameter(f"{source} is neither a folder nor a video; for one image, use vino detect")
    if not is_video and (kind is Format.mot or step > 1):
        raise typer.BadParameter("tracks and --step go with a video")
    if kind is not Format.yolo and (copy or val is not None):
        raise typer.BadParameter("--val and --copy go with a YOLO folder")
    if append and overwrite:
        raise typer.BadParameter("give --append or --overwrite, not both")
    if kind is Format.yolo and out.exists() and not (out.is_dir() and (is_our_set(out) or not any(out.iterdir()))):
        raise typer.BadParameter(f"{out} exists, and vino label did not make it; name another")
    if kind is not Format.yolo and out.exists() and not (append or overwrite):
        raise typer.BadParameter(f"{out} exists; name another, or give --append for new photos, or --overwrite")
    if is_video and kind in (Format.csv, Format.mot):
        if append or ray:
            raise typer.BadParameter("--append and --ray do not go with a video's counts or tracks")
        return detect(
            [source],
            bank,
            quality=quality,
            threshold=threshold,
            region=region,
            object_size=object_size,
            step=step,
            counts=out if kind is Format.csv else None,
            tracks=out if kind is Format.mot else None,
            url=url,
        )

    out = out.resolve()
    frames = out.with_name(f".{out.name}.frames" if kind is Format.yolo else f"{out.stem}.frames")
    folder = frames if is_video else source
    target: Target
    if kind is Format.yolo:
        target = TrainingSet(out, folder, masks, copy or is_video, val, overwrite, in_order=is_video)
    elif kind is Format.coco:
        target = CocoFile(out, folder, masks is not False, append)
    else:
        target = CountsFile(out, folder, append)
    options = detect_options(quality, threshold, target.masks, region, object_size)
    run = partial(label_photos, source, target=target, options=options, restart=restart)
    opening = open_cluster(bank, url) if ray else open_finder(bank, url)
    if not is_video:
        return print(shown(run(partial(photos_in, folder), opening=opening)))

    from vino_cli.video.reading import Video

    with Video(source, step) as video:
        print(shown(run(video.save_frames(frames).copy, opening=opening)))
        if kind is Format.yolo:
            shutil.rmtree(frames)
        return video.check_whole()
