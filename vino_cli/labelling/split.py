"""Which images of a training set are held back: `train.txt` and `val.txt`, as Ultralytics reads them."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from vino_cli.labelling.ledger import Labelled
from vino_core.data.drafts import drafted

SIDES = "train", "val"
PREFIX = "./images/"


def read_split(root: Path) -> dict[str, str]:
    """The side of each line. An image that a person has deleted is dropped."""
    lists = [(side, file) for side in SIDES if (file := root / f"{side}.txt").exists()]
    lines = (
        (line, side) for side, file in lists for line in file.read_text("utf-8-sig", "surrogateescape").split("\n")
    )
    return {line: side for line, side in lines if line and os.path.lexists(root / line)}


def line_of(item: Labelled) -> str:
    return PREFIX + item.name.as_posix()


def extended(
    split: Mapping[str, str], known: Sequence[Labelled], new: Sequence[Labelled], val: float
) -> dict[str, str]:
    """The last of the new images bring val up to its share. No image changes sides, and copies of one stay together."""
    new = [item for item in new if line_of(item) not in split]
    total, held = len(split) + len(new), sum(side == "val" for side in split.values())
    wanted = min(max(round(val * total), val > 0), total - 1)
    sides = {item.digest: split[line_of(item)] for item in known if line_of(item) in split}
    return dict(split) | {
        line_of(item): sides.setdefault(item.digest, "val" if len(new) - index <= wanted - held else "train")
        for index, item in enumerate(new)
    }


def write_split(root: Path, split: Mapping[str, str]) -> None:
    for side in SIDES:
        with drafted(root / f"{side}.txt") as draft:
            lines = sorted(f"{line}\n" for line, own in split.items() if own == side)
            draft.write_text("".join(lines), "utf-8", "surrogateescape")
