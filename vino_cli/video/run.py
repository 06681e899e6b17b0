"""From a video to its counts, its tracks and a drawn copy, a frame at a time."""

import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import typer
from PIL import ImageDraw

from vino_cli.common import counts_text, shown
from vino_cli.drawing import draw, write_on
from vino_cli.objects import Objects
from vino_cli.spreadsheets import spreadsheet
from vino_cli.video.counting import Line, Tally, Track
from vino_cli.video.reading import Frame, Video
from vino_cli.video.tracking import Tracker
from vino_cli.video.writing import video_file
from vino_client import Result
from vino_client.client import DetectOptions
from vino_client.finder import Finder, succeeded


@dataclass(frozen=True)
class Wanted:
    step: int
    line: Line | None
    drawn: Path | None
    counts: Path | None
    tracks: Path | None
    as_json: bool


def follow(path: Path, finder: Finder, options: DetectOptions, wanted: Wanted, objects: Objects) -> None:
    """Prints the totals. If the file is cut off, that is raised once all that it held is written."""
    names, line = list(finder.labels.values()), wanted.line
    kinds = ("total", *(line.directions if line else ()))
    columns = [(name, kind) for kind in kinds for name in names]
    tally, tracker, truncated, seen = Tally(line), None, False, Counter[str]()
    with Video(path, wanted.step) as video, ExitStack() as files:
        rate = video.rate / wanted.step
        header = ["frame", "seconds", *names, *map(" ".join, columns)]
        write_counts = wanted.counts and files.enter_context(spreadsheet(wanted.counts, header))
        write_frame = wanted.drawn and files.enter_context(video_file(wanted.drawn, rate))
        if wanted.tracks:
            wanted.tracks.parent.mkdir(parents=True, exist_ok=True)
        mot = wanted.tracks and files.enter_context(wanted.tracks.open("w"))
        for frame, outcome in finder.each(video.frames(), Frame.jpeg, options):
            result, tracker = succeeded(outcome), tracker or Tracker(rate, frame.image.size)
            tracks = tally.update(result.detections, tracker.update(frame, result), tracker.alive())
            numbers, counts = [track.number if track else None for track in tracks], tally.counts()
            seen.update(frames=1, detections=len(numbers), loose=numbers.count(None))
            truncated |= result.truncated
            objects.put_frame(path, frame.number, frame.image, result.detections, numbers)
            if write_counts:
                in_view = [result.counts.get(name, 0) for name in names]
                write_counts([frame.number, round(frame.time, 3), *in_view, *(counts[column] for column in columns)])
            if mot:
                mot.writelines(_mot_lines(frame, result, tracks))
            if write_frame:
                draw(frame.image, result.detections, numbers)
                if line:
                    ImageDraw.Draw(frame.image).line([line.start, line.end], "white", max(frame.image.width // 300, 2))
                write_on(frame.image, (4, 4), _summary(_by_kind(counts, kinds)), "white")
                write_frame(frame)
    totals = _by_kind(tally.counts(), kinds)
    if wanted.as_json:
        crossings = {"crossings": {kind: totals[kind] for kind in kinds[1:]}} if line else {}
        summary = {"name": path.name, "frames": seen["frames"], "counts": totals["total"], "truncated": truncated}
        print(json.dumps(summary | crossings))
    else:
        print(shown(f"{path}: {_summary(totals)}{' (truncated)' * truncated}"))
    if 2 * seen["loose"] > seen["detections"]:
        typer.echo(
            "most detections were not found again in the next frame, and are not counted; lower --step", err=True
        )
    video.check_whole()


def _by_kind(counts: Counter[tuple[str, str]], kinds: tuple[str, ...]) -> dict[str, dict[str, int]]:
    return {kind: {label: count for (label, own), count in sorted(counts.items()) if own == kind} for kind in kinds}


def _summary(totals: dict[str, dict[str, int]]) -> str:
    crossings = [f"{kind}: {counts_text(counts, 'none')}" for kind, counts in totals.items() if kind != "total"]
    return "; ".join([counts_text(totals["total"]), *crossings])


def _mot_lines(frame: Frame, result: Result, tracks: list[Track | None]) -> list[str]:
    rows = (
        (track.number, *found.box, found.score) for track, found in zip(tracks, result.detections, strict=True) if track
    )
    return [
        f"{frame.number},{id},{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},{score},-1,-1,-1\n"
        for id, x1, y1, x2, y2, score in sorted(rows)
    ]
