import csv
import shutil

import pytest
import yaml

from tests.support.command import vino
from tests.support.pictures import MARKS, RED, RED_BOX, add, scene


def photograph(folder, numbers, **how):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        scene(shade=100 + number, **how).save(folder / f"{number}.png")


def split(root):
    return {side: (root / f"{side}.txt").read_text().splitlines() for side in ("train", "val")}


def review(root):
    return list(csv.DictReader((root / "review.csv").read_text("utf-8-sig").splitlines()))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "set"


@pytest.fixture
def label(server, bank, tmp_path, root):
    add(server.http, bank, MARKS[:1])
    photograph(tmp_path / "photos", range(10))
    return lambda *more, folder="photos", **how: vino(
        "label", tmp_path / folder, "-b", bank, "--out", root, *more, VINO_URL=server.url, **how
    )


def test_a_set_grows_and_keeps_what_a_person_did(label, server, bank, root, tmp_path):
    scene((RED_BOX, RED)).save(tmp_path / "photos/9.png")
    label()
    first, rows = split(root), review(root)
    assert [len(lines) for lines in first.values()] == [8, 2]
    assert (len(rows), rows[-1]["image"], rows[-1]["objects"]) == (10, "images/9.png", "1")
    assert float(rows[0]["doubt"]) > float(rows[-1]["doubt"])

    (root / "labels/0.txt").write_text(edit := "0 0.5 0.5 0.1 0.1\n")
    (root / "labels/1.txt").unlink(), (root / "images/1.png").unlink()
    (root / "data.yaml").write_text((root / "data.yaml").read_text() + "path: /data/set\n")
    add(server.http, bank, MARKS[1:])
    photograph(tmp_path / "photos", range(10, 16))
    assert "Labelled 6 of 6 images" in label()
    second = split(root)
    assert [len(lines) for lines in second.values()] == [12, 3]
    assert all(set(first[side]) - set(second[side]) <= {"./images/1.png"} for side in first)
    assert [(root / f"labels/{number}.txt").read_text().count("\n") for number in (2, 10)] == [2, 3]
    described = {"nc": 2, "names": ["red", "blue"], "train": "train.txt", "val": "val.txt", "path": "/data/set"}
    assert yaml.safe_load((root / "data.yaml").read_text()) == described

    assert "Labelled 14 of 14 images" in label("--overwrite")
    assert ((root / "labels/0.txt").read_text(), (root / "labels/2.txt").read_text().count("\n")) == (edit, 3)
    assert not (root / "labels/1.txt").exists() and split(root) == second
    assert len(review(root)) == 14 and "images/0.png" not in [row["image"] for row in review(root)]


def test_a_copied_set_can_move_and_knows_its_photos_wherever_they_are(label, root, tmp_path):
    label("--val", 0.5)
    assert "All 10 images" in label("--copy")
    photograph(tmp_path / "card", [0, 1], size=(170, 120))
    shutil.move(tmp_path / "photos", tmp_path / "card/earlier")
    assert "Labelled 2 of 2 images" in label(folder="card")
    shutil.rmtree(tmp_path / "card")
    moved = root.rename(tmp_path / "moved")
    assert [sum((moved / line).is_file() for line in lines) for lines in split(moved).values()] == [6, 6]


def test_a_linked_photo_that_changes_is_labelled_again_unless_edited(label, root, tmp_path):
    label()
    (root / "labels/0.txt").write_text("")
    for number in (0, 1):
        scene((RED_BOX, RED), shade=90 + number).save(tmp_path / f"photos/{number}.png")
    assert "0.png has changed since" in label()
    assert [(root / f"labels/{number}.txt").read_text().count("\n") for number in range(3)] == [0, 1, 2]
    assert len(list((root / "images").iterdir())) == 10


def test_a_set_without_its_ledger_is_taken_over_and_nothing_is_overwritten(label, root):
    label()
    for name in (".vino.sqlite", "train.txt", "val.txt"):
        (root / name).unlink()
    (root / "labels/0.txt").write_text("")
    label()
    assert ((root / "labels/0.txt").read_text(), len(list((root / "labels").iterdir()))) == ("", 10)
    assert [len(lines) for lines in split(root).values()] == [8, 2]


def test_what_would_spoil_a_set_is_refused(label, server, bank, root, tmp_path):
    root.mkdir(), (root / "notes.txt").touch()
    assert "did not make it" in label(ok=False)
    (root / "notes.txt").unlink()
    label()
    assert "cannot mix" in label("--masks", ok=False)
    server.http.patch(f"/banks/{bank}/labels/0", json={"name": "rouge"})
    photograph(tmp_path / "photos", [10])
    assert "class 0 is 'rouge' in the bank" in label(ok=False)
