import csv
import json
import subprocess
from pathlib import Path

import psutil
import pytest
import supervision
from PIL import Image
from pycocotools.coco import COCO

from tests.support.command import VINO, WITH_STAND_IN, vino
from tests.support.pictures import BLUE_BOX, RED_BOX, SMALL_RED_BOX, add, encoded, near, scene
from tests.support.processes import ROOT, environment, eventually
from tests.support.stand_in import stand_in
from tests.support.stand_in.pretrained import RAISES
from vino_cli.labelling.cluster import Actor, actors_for


def fill(folder, count):
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:05}.png").write_bytes(encoded(scene(size=(160 + number % 100, 120 + number // 100))))
    return folder


@pytest.fixture
def label(server, bank, tmp_path):
    add(
        server.http,
        bank,
        [{"label": "gone", "box": [1, 1, 5, 5]}, {"label": "=red", "box": RED_BOX}, {"label": "blue", "box": BLUE_BOX}],
    )
    server.http.delete(f"/banks/{bank}/labels/0")
    folder = fill(tmp_path / "images", 5)
    (folder / "broken.JPG").write_bytes(b"junk")
    return lambda out, *more, **how: vino(
        "label", folder, "-b", bank, "--out", tmp_path / out, *more, VINO_URL=server.url, **how
    )


def test_coco_loads_in_pycocotools_and_supervision(label, tmp_path):
    output = label("labels.json")
    assert "broken.JPG" in output and "Labelled 5 of 6" in output
    coco = COCO(tmp_path / "labels.json")
    assert (len(coco.imgs), len(coco.anns), coco.anns[1]["bbox"], coco.annToMask(coco.anns[1]).sum()) == (
        5,
        15,
        near([10, 20, 40, 40]),
        pytest.approx(1600, rel=0.1),
    )
    dataset = supervision.DetectionDataset.from_coco(
        str(tmp_path / "images"), str(tmp_path / "labels.json"), force_masks=True
    )
    assert dataset[0][2].area.tolist() == pytest.approx([1600, 2400, 256], rel=0.15)
    assert not list(tmp_path.glob("*.progress"))


@pytest.mark.parametrize("masks", ["--masks", "--no-masks"])
def test_yolo_loads_in_supervision_and_class_numbers_stay(label, tmp_path, masks):
    scene().save(tmp_path / "images/00000.bmp")
    label("yolo", masks)
    dataset = supervision.DetectionDataset.from_yolo(
        *(str(tmp_path / "yolo" / part) for part in ("images", "labels", "data.yaml"))
    )
    found = dataset[0][2]
    assert (len(dataset), dataset.classes, found.class_id.tolist()) == (6, ["unused-0", "=red", "blue"], [1, 2, 1])
    assert found.xyxy == near([RED_BOX, BLUE_BOX, SMALL_RED_BOX])


def test_csv_has_counts_and_no_formulas_and_is_not_overwritten(label, tmp_path):
    label("counts.csv")
    rows = list(csv.reader((tmp_path / "counts.csv").read_text("utf-8-sig").splitlines()))
    assert rows[:2] == [
        ["file", "'=red", "blue", "total", "truncated", "error"],
        ["00000.png", "2", "1", "3", "false", ""],
    ]
    assert "not an image" in rows[-1][-1]
    assert "--overwrite" in label("counts.csv", ok=False)


@pytest.mark.parametrize("others", [True, False])
def test_a_servers_failure_stops_the_run_and_keeps_the_earlier_output(label, tmp_path, others):
    (out := tmp_path / "labels.json").write_text("earlier")
    for file in [] if others else list((tmp_path / "images").iterdir()):
        file.unlink()
    scene(size=(RAISES, 30)).save(poison := tmp_path / "images/00003b.png")
    assert f"error: detection failed on {poison}" in label(out, "--overwrite", ok=False)
    assert out.read_text() == "earlier"
    poison.write_bytes(b"junk")
    assert ("Labelled 5 of 7" if others else "nothing was written") in label(out, "--overwrite", ok=others)
    assert (out.read_text() == "earlier") != others


def test_ultralytics_finds_every_label_and_no_photo_counts_twice(label, tmp_path):
    (inner := tmp_path / "images/day/images").mkdir(parents=True)
    scene().save(inner / "a.jfif", "JPEG"), scene().save(inner / "a.gif"), scene().save(inner / "a.gif.found.jpg")
    scene().save(inner / "pages.tif", save_all=True, append_images=[scene(), scene()])
    for out in ("images/first", "images/second"):
        output = label(out)
        assert "Labelled 7 of 9" in output and "pages.tif: the TIFF has several pages" in output
    images = list((tmp_path / "images/second/images").rglob("*.*"))
    assert sorted(image.suffix for image in images) == [".jpg"] + [".png"] * 6
    for image in images:
        assert Image.open(image).format in ("JPEG", "PNG")
        assert Path("/labels/".join(str(image).rsplit("/images/", 1))).with_suffix(".txt").read_text().count("\n") == 3


def test_appending_to_coco_keeps_what_a_person_edited(label, tmp_path):
    label(out := tmp_path / "labels.json")
    edited = json.loads(out.read_text())
    edited["annotations"][-1] |= {"id": 99, "bbox": [1, 2, 3, 4]}
    out.write_text(json.dumps(edited), "utf-8-sig")
    scene().save(tmp_path / "images/new.png")
    assert "Labelled 1 of 2" in label(out, "--append")
    coco = COCO(out)
    assert (coco.dataset["annotations"][:15], coco.imgs[6]["file_name"]) == (edited["annotations"], "new.png")
    assert (coco.getAnnIds(6), len(coco.dataset["categories"])) == ([100, 101, 102], 2)


def test_appending_to_counts_keeps_edits_and_tries_bad_files_again(label, tmp_path):
    label(out := tmp_path / "counts.csv")
    out.write_bytes(out.read_bytes().replace(b"00000.png,2,1,3", b"00000.png,7,1,8"))
    scene().save(tmp_path / "images/broken.JPG", "PNG")
    assert "Labelled 1 of 1" in label(out, "--append")
    rows = out.read_text("utf-8-sig").splitlines()
    assert (len(rows), rows[1], rows[-1]) == (7, "00000.png,7,1,8,false,", "broken.JPG,2,1,3,false,")
    out.write_bytes(with_semicolons := out.read_bytes().replace(b",", b";"))
    assert "first row" in label(out, "--append", ok=False) and out.read_bytes() == with_semicolons


def test_ray_actors_and_an_export_give_the_servers_labels_without_calling_it(label, server, bank, tmp_path):
    label("served.json")
    vino("banks", "export", bank, export := tmp_path / "bank.vino", "--fit", VINO_URL=server.url)
    requests = server.metric("vino_requests_total", route="/detect")
    for out, options in {"ray.json": ["--ray"], "here.json": ["--bank", export]}.items():
        output = label(out, *options, command=WITH_STAND_IN)
        assert "broken.JPG: the file is not an image" in output and "Labelled 5 of 6" in output
        assert (tmp_path / out).read_text() == (tmp_path / "served.json").read_text()
    assert server.metric("vino_requests_total", route="/detect") == requests > 0


def test_an_actor_names_the_photo_that_the_model_fails_on(tmp_path):
    scene(size=(RAISES, 30)).save(poison := tmp_path / "poison.png")
    actor = Actor((ROOT / "tests/data/format-1.vino").read_bytes, stand_in, {})
    assert f"detection failed on {poison}" in actor({"item": [bytes(poison)] * 2})["outcome"][0]


@pytest.mark.parametrize(
    ("nodes", "use_gpus", "actors"),
    [
        ([{"CPU": 2}, {"CPU": 64, "GPU": 8}, {"CPU": 6, "GPU": 2}], True, (10, {"num_gpus": 1, "num_cpus": 3})),
        ([{"memory": 1}, {"CPU": 18, "GPU": 1}, {"CPU": 8}], False, (6, {"num_cpus": 4})),
        ([{"CPU": 2}], True, (1, {"num_cpus": 2})),
    ],
)
def test_there_is_an_actor_for_each_gpu_or_else_each_few_cores(nodes, use_gpus, actors):
    assert actors_for(nodes, use_gpus) == actors


@pytest.mark.parametrize("bank_changes", [False, True])
def test_a_killed_run_resumes_only_on_the_same_revision(start, tmp_path, bank_changes):
    server = start(delay=0.03, feature_cache_bytes=1)
    add(server.http, "a")
    arguments = [
        "label",
        str(fill(tmp_path / "images", 80)),
        "-b",
        "a",
        "--out",
        str(tmp_path / "out.json"),
        "--url",
        server.url,
    ]
    with subprocess.Popen([*VINO, *arguments], env=environment()) as run:
        eventually(lambda: server.metric("vino_batch_size_sum") > 40)
        run.kill()
    assert not (tmp_path / "out.json").exists()
    if bank_changes:
        add(server.http, "a", [{"label": "red", "box": SMALL_RED_BOX}])
        assert "revision changed" in vino(*arguments, ok=False)
    vino(*arguments, *["--restart"] * bank_changes)
    assert len(json.loads((tmp_path / "out.json").read_text())["annotations"]) == 240
    assert (server.metric("vino_batch_size_sum") < 110) != bank_changes


@pytest.mark.long
def test_memory_stays_flat_over_ten_thousand_files(start, tmp_path):
    server, peaks = start(), []
    add(server.http, "a")
    for count in (500, 10_000):
        arguments = ["label", fill(tmp_path / str(count), count), "-b", "a", "--out", tmp_path / f"{count}.json"]
        run, peak = psutil.Popen([*VINO, *arguments], env=environment(VINO_URL=server.url)), 0
        while run.poll() is None:
            peak = max(peak, run.memory_info().rss)
            psutil.wait_procs([run], timeout=0.1)
        peaks.append(peak)
    assert len(json.loads((tmp_path / "10000.json").read_text())["images"]) == 10_000
    assert peaks[1] < peaks[0] + 25e6
