"""From the files that `vino add` is given to the requests that it sends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import typer

from vino_cli.common import shown
from vino_cli.inputs import Kind, kind_of
from vino_client import Client, Mark
from vino_client.replies import Added
from vino_core.data.formats.finding import files_in
from vino_core.data.formats.labelled import LabelledImage, spread_sample, whole_sample
from vino_core.data.formats.sets import SET_SUFFIXES, read_set

PER_CLASS = 20


@dataclass(frozen=True, eq=False)
class Step:
    subject: object
    send: Callable[[Client], Sequence[Added]]


@dataclass
class Plan:
    bank: str
    label: str | None
    negative: bool
    complete: bool
    per_class: int | None
    images: Path | None
    region: Sequence[float] | None
    window: int | None
    steps: list[Step] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What the user should mend."""
    notes: list[str] = field(default_factory=list)

    def add_text(self, label: str, text: str) -> None:
        self.steps.append(Step("--text", lambda client: [client.describe(self.bank, label, text)]))

    def add_scene(self, path: Path, marks: Sequence[Mark]) -> None:
        def send(client: Client) -> list[Added]:
            complete, region = self.complete, self.region
            if kind_of(path, bool(self.window)) is Kind.large:
                return client.add_large(self.bank, path, marks, complete=complete, region=region, window=self.window)
            return [client.add(self.bank, path, marks, shown(path.name), complete=complete, region=region)]

        self.steps.append(Step(path, send))

    def add_path(self, path: Path) -> None:
        labelled = read_set(path, self.images) if path.is_dir() or path.suffix.lower() in SET_SUFFIXES else None
        if labelled is not None:
            self._add_set(path, labelled)
        elif not self.complete:
            self._add_crops(path)
        elif self.label or path.is_dir():
            raise typer.BadParameter(
                "--complete goes with a labelled set, with --box, or with images that hold no object and no --label"
            )
        else:
            self.add_scene(path, [])

    def _add_set(self, path: Path, labelled: list[LabelledImage]) -> None:
        if self.label or self.negative:
            raise typer.BadParameter("a labelled set brings its own labels; leave out --label and --negative")
        self.faults += [fault for image in labelled for fault in image.faults]
        chosen = self._whole(path, labelled) if self.complete else spread_sample(labelled, self.per_class or PER_CLASS)
        for image in chosen:
            self.add_scene(image.path, [{"label": item.label, "box": item.box} for item in image.annotations])

    def _whole(self, path: Path, labelled: list[LabelledImage]) -> list[LabelledImage]:
        """Only images whose every object has a box. Those that bring a new label come first."""
        sound = [image for image in labelled if not image.faults]
        whole = [image for image in sound if not any(item.crowd for item in image.annotations)]
        if crowded := len(sound) - len(whole):
            self.notes.append(f"left out {crowded} images with crowd regions, whose objects have no boxes")
        if path.is_dir() and (unlabelled := len({*files_in(self.images or path)} - {i.path for i in labelled})):
            self.notes.append(
                f"left out {unlabelled} images that no label file speaks of; an empty one says: no objects"
            )
        whole = whole_sample(whole, self.per_class) if self.per_class else whole
        first = {image.path for image in whole_sample(whole, 1) if image.annotations}
        return sorted(whole, key=lambda image: image.path not in first)

    def _add_crops(self, path: Path) -> None:
        crops: dict[str | None, list[Path]] = {}
        for file in files_in(path) if path.is_dir() else [path]:
            folders = file.relative_to(path).parts[:-1]
            if not (self.label or folders or self.negative):
                raise typer.BadParameter(
                    f"{file} has no label; give --label, or put it in a subfolder named for its class"
                )
            crops.setdefault(self.label or (folders[0] if folders else None), []).append(file)
        for label, files in crops.items():
            for file in files[: self.per_class or PER_CLASS]:
                self.steps.append(Step(file, partial(self._send_crop, label, file)))

    def _send_crop(self, label: str | None, file: Path, client: Client) -> list[Added]:
        return [client.add_crops(self.bank, label, [file], self.negative, shown(file.name))]
