import csv
import json
import shutil
from functools import partial

import pytest
from PIL import Image

from tests.support import command
from tests.support.pictures import (
    ALL_MARKS,
    BLUE,
    BLUE_BOX,
    RED,
    RED_BOX,
    SCENE,
    SMALL_RED_BOX,
    add,
    check,
    counts,
    detect,
    near,
    other_scene,
    parting_threshold,
)


@pytest.fixture
def vino(server):
    return partial(command.vino, VINO_URL=server.url)


@pytest.fixture
def tray(tmp_path):
    (path := tmp_path / "tray.png").write_bytes(SCENE)
    return path


def test_teach_detect_and_manage(vino, server, bank, tray, tmp_path):
    assert "[b]red 2" in vino("add", tray, "-b", bank, "-l", "[b]red", "--box", "10,20,50,60", "--point", "65,85")
    assert vino("detect", tray, "-b", bank, "--masks", "--out", tmp_path / "drawn.png") == f"{tray}: 2 [b]red\n"
    assert Image.open(tmp_path / "drawn.png").getpixel((30, 40)) != RED
    vino("banks", "rename-label", bank, "[b]red", "[i]rouge")
    vino("banks", "threshold", bank, "[i]rouge", parting_threshold(server.http, bank))
    vino("banks", "export", bank, tmp_path / "bank.vino")
    vino("banks", "delete", bank, "--yes")
    vino("banks", "import", bank, tmp_path / "bank.vino")
    assert "[i]rouge" in vino("banks", "show", bank) and bank in vino("banks", "list")
    assert json.loads(vino("detect", tray, "-b", bank, "--json"))["counts"] == {"[i]rouge": 1}


def test_measurements_crops_and_a_polygon(vino, server, bank, tray, tmp_path):
    add(server.http, bank, [{"label": "=../red", "box": RED_BOX}, {"label": "blue", "box": BLUE_BOX}])
    files = "--table", tmp_path / "objects.csv", "--crops", tmp_path / "crops"
    assert "1 =../red, 1 blue" in vino(
        "detect", tray, "-b", bank, "--masks", *files, "--region", "0,0 160,0 160,120 0,55"
    )
    red, blue = csv.DictReader((tmp_path / "objects.csv").read_text("utf-8-sig").splitlines())
    assert [float(blue[name]) for name in ("length", "width", "angle")] == near([60, 40, 90])
    assert (red["label"], int(red["area"])) == ("'=../red", pytest.approx(1600, rel=0.05))
    assert len(list(tmp_path.glob("crops/*/*.png"))) == 2
    crop = Image.open(tmp_path / "crops/blue/tray.png-2.png")
    assert (crop.size, crop.getpixel((20, 30))) == (pytest.approx((40, 60), abs=2), BLUE)
    assert "new or empty" in vino("detect", tray, "-b", bank, *files, ok=False)


def test_a_folder_of_crops_with_a_cap_and_a_bad_file(vino, server, bank, tmp_path):
    for label, colour in {"rouge": RED, "bleu foncé": BLUE}.items():
        (tmp_path / label).mkdir()
        for side in (20, 30, 40):
            Image.new("RGB", (side, side), colour).save(tmp_path / label / f"{side}.JPG", "JPEG")
    (tmp_path / "rouge/0.png").touch()
    output = vino("add", tmp_path, "-b", bank, "--per-class", 2, ok=False)
    assert "bleu foncé 2, rouge 1" in output and "0.png: the file is empty" in output
    assert counts(detect(server.http, bank)) == {"rouge": 2, "bleu foncé": 1}


@pytest.mark.parametrize("out", ["labels.json", "yolo"])
def test_its_own_labels_can_be_added_again(vino, server, bank, tray, tmp_path, out):
    (folder := tmp_path / "images").mkdir()
    shutil.copy(tray, folder)
    vino("add", tray, "-b", bank, "-l", "red", "--box", "10,20,50,60")
    vino("label", folder, "-b", bank, "--out", tmp_path / out)
    vino("add", tmp_path / out, "-b", f"{bank}-2", "--images", folder)
    boxes = [e["box"] for e in server.http.get(f"/banks/{bank}-2").json()["examples"]]
    assert boxes == near([RED_BOX, SMALL_RED_BOX])


def test_mistakes_get_one_clear_line(vino, bank, tray):
    assert "there is no bank" in vino("detect", tray, "-b", bank, ok=False)
    assert "x1,y1,x2,y2" in vino("add", tray, "-b", bank, "-l", "a", "--box", "1,2", ok=False)
    assert "--negative" in vino("add", "-b", bank, "-l", "a", "--text", "a red block", "--negative", ok=False)
    assert "overwrite" in vino("detect", tray, "-b", bank, "--out", tray, ok=False)
    assert "VINO_MAX_IMAGES" in vino("serve", ok=False, VINO_MAX_IMAGES="many")


def test_the_report_and_checked_images(vino, server, bank):
    check(server.http, bank, ALL_MARKS, other_scene(0))
    assert "a report needs 3" in vino("banks", "report", bank)
    for number in range(1, 5):
        marks = ALL_MARKS if number < 4 else ALL_MARKS[::2]
        id = check(server.http, bank, marks, other_scene(number), source=f"[b]{number}.png").json()["checked"]["id"]
    rows = [line.split() for line in vino("banks", "report", bank).splitlines() if line.startswith(("blue", "[b]"))]
    assert [rows[0][:3], rows[1][0], rows[1][2:]] == [["blue", "4", "80"], "[b]4.png", ["-", "blue"]]
    assert id in vino("banks", "show", bank)
    vino("banks", "delete-checked", bank, id)
    assert json.loads(vino("banks", "report", bank, "--json"))["f1"] == 1
