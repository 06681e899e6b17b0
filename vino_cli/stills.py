"""`vino detect` on photos, and on images that are read in windows."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import typer
from PIL import Image

from vino_cli.common import counts_text, progress_bars, shown
from vino_cli.drawing import draw, draw_reduced
from vino_cli.objects import Objects
from vino_client import Failure
from vino_client.client import DetectOptions
from vino_client.finder import Finder
from vino_core.data.drafts import drafted
from vino_core.data.images import load_picture

OVERVIEW_SIDE = 4096


def detect_photos(
    photos: Iterable[Path],
    finder: Finder,
    options: DetectOptions,
    outputs: Mapping[Path, Path],
    objects: Objects,
    as_json: bool,
) -> bool:
    """Whether all could be read. Each result stands alone, so the bank may change meanwhile."""
    whole = True
    for photo, result in finder.each(photos, Path, options | {"revision": None}, batch_size=1):
        if isinstance(result, Failure):
            typer.echo(shown(f"error: {result.error}"), err=True)
            whole = False
            continue
        print(result.model_dump_json(exclude_unset=True) if as_json else _line(photo, result.counts, result.truncated))
        pixels = load_picture(photo).pixels if objects.crops or photo in outputs else Image.Image()
        objects.put_image(photo, pixels.crop, result.detections)
        if photo in outputs:
            draw(pixels, result.detections)
            with drafted(outputs[photo]) as draft:
                pixels.save(draft)
    return whole


def detect_large(
    path: Path,
    finder: Finder,
    options: DetectOptions,
    window: int | None,
    out: Path | None,
    objects: Objects,
    as_json: bool,
) -> None:
    from vino_client.large.geojson import Placement
    from vino_client.large.survey import Survey

    with Survey(finder, path, options, window) as survey:
        raster, as_geojson = survey.raster, out and out.suffix.lower() == ".geojson"
        if as_geojson:
            Placement(raster)  # It may refuse, and should before the work.
        with progress_bars() as progress:
            task = progress.add_task("windows", total=None)
            survey.run(lambda done, total: progress.update(task, completed=done, total=total))
        objects.put_image(path, raster.crop, survey)
        if out and as_geojson:
            survey.write_geojson(out)
        elif out:
            draw_reduced(overview := raster.overview(OVERVIEW_SIDE), survey, overview.width / raster.width)
            with drafted(out) as draft:
                overview.save(draft)
        summary = {"name": path.name, "width": raster.width, "height": raster.height}
        summary |= {"counts": survey.counts, "truncated": survey.truncated}
        print(json.dumps(summary) if as_json else _line(path, survey.counts, survey.truncated))


def _line(path: Path, counts: Mapping[str, int], truncated: bool) -> str:
    return shown(f"{path}: {counts_text(counts)}{' (truncated)' * truncated}")
