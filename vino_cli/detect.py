from pathlib import Path
from typing import Annotated

import typer

from vino_cli.common import DRAWN_SUFFIX, FILE_FAULTS, BankOption, Quality, Threshold, Url, connect, shown


def detect(
    images: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    bank: BankOption,
    out: Annotated[Path | None, typer.Option(help="Draw the result: a picture, or a folder for several.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each result as a line of JSON.")] = False,
    masks: Annotated[bool, typer.Option("--masks")] = False,
    quality: Quality = Quality.auto,
    threshold: Threshold = None,
    url: Url = None,
) -> None:
    """Find a bank's objects in images, and print the counts."""
    from vino_cli.drawing import draw
    from vino_client import VinoError

    pictures = _outputs(images, out) if out else {}
    failed = False
    with connect(url) as client:
        for image in images:
            try:
                result = client.detect(bank, image, masks=masks, quality=quality.value, threshold=threshold)
            except VinoError as error:
                if len(images) == 1 or error.status not in FILE_FAULTS:
                    raise
                typer.echo(shown(f"error: {error}"), err=True)
                failed = True
                continue
            counts = ", ".join(f"{count} {label}" for label, count in result.counts.items()) or "nothing found"
            line = f"{image}: {counts}{' (truncated)' if result.truncated else ''}"
            print(result.model_dump_json(exclude_unset=True) if as_json else shown(line))
            if image in pictures:
                pictures[image].parent.mkdir(parents=True, exist_ok=True)
                draw(image, result).save(pictures[image])
    raise typer.Exit(failed)


def _outputs(images: list[Path], out: Path) -> dict[Path, Path]:
    if out.suffix.lower() in (".jpg", ".jpeg", ".png", ".webp"):
        outputs = dict.fromkeys(images, out)
    else:
        outputs = {image: out / (image.name + DRAWN_SUFFIX) for image in images}
    if len(set(outputs.values())) < len(outputs):
        raise typer.BadParameter(
            "several pictures would get one name; give --out a folder, and images of different names"
        )
    if {path.resolve() for path in outputs.values()} & {image.resolve() for image in images}:
        raise typer.BadParameter("--out would overwrite an input image")
    return outputs
