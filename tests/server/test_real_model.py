"""The shipped weights, through a real server, on real photographs."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from skimage import data

from tests.support.coins import BOXES, PHOTO, assert_found, overlaps
from tests.support.command import vino
from tests.support.processes import ROOT, Server, environment, free_port
from vino_client import Client

pytestmark = pytest.mark.weights
EXAMPLES = [{"label": "coin", "box": BOXES[index]} for index in (1, 8, 20)]
MIRRORED = ImageOps.mirror(PHOTO)
MIRRORED_BOXES = [[PHOTO.width - x2, y1, PHOTO.width - x1, y2] for x1, y1, x2, y2 in BOXES]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("real"), real=True) as server:
        yield server


@pytest.fixture(scope="module")
def client(real):
    with Client(real.url) as client:
        client.add("coins", PHOTO, EXAMPLES)
        yield client


def boxes_of(result):
    return [found.box for found in result.detections]


@pytest.mark.parametrize("quality", ["fast", "auto", "best"])
def test_three_examples_find_and_segment_the_coins(client, quality):
    result = client.detect("coins", MIRRORED, quality=quality, masks=True)
    assert_found(boxes_of(result), MIRRORED_BOXES)
    filled = [
        found.mask.array().sum() / np.subtract(found.box[2:], found.box[:2]).prod() for found in result.detections
    ]
    assert np.median(filled) == pytest.approx(np.pi / 4, abs=0.08)


@pytest.mark.parametrize(
    "image",
    [data.astronaut(), data.chelsea(), Image.new("RGB", (640, 480), "grey"), Image.new("RGB", (1, 1))],
    ids=type,
)
def test_an_image_without_the_object_gives_nothing(client, image):
    assert client.detect("coins", image).detections == []


def test_crops_alone_find_the_coins(client):
    client.add_crops("crops", "coin", [PHOTO.crop(mark["box"]) for mark in EXAMPLES])
    assert_found(boxes_of(client.detect("crops", MIRRORED)), MIRRORED_BOXES, least=0.8)


def test_a_click_becomes_a_box(client):
    x1, y1, x2, y2 = BOXES[9]
    (prompt,) = client.add("click", PHOTO, [{"label": "coin", "point": [(x1 + x2) / 2, (y1 + y2) / 2]}]).prompts
    assert overlaps([prompt.box], [BOXES[9]]) > 0.75


def test_a_text_finds_its_object_whatever_the_label(client):
    client.describe("text", "class 1", "a photo of a human face")
    assert overlaps(boxes_of(client.detect("text", data.astronaut()))[:1], [[178, 70, 272, 178]]) > 0.5


def test_a_region_limits_the_search_and_keeps_the_coordinates(client):
    assert_found(boxes_of(client.detect("coins", PHOTO, region=[0, 160, 384, 303])), [b for b in BOXES if b[1] > 160])


def test_a_wrong_example_is_pointed_out_and_does_little_harm(client):
    marks = [{"label": "coin", "box": box} for box in BOXES[:4]]
    client.add("odd", PHOTO, marks)
    client.add("odd", data.astronaut(), [{"label": "coin", "box": [178, 70, 272, 178]}])
    assert [example.odd for example in client.examples("odd")] == [False] * 4 + [True]
    assert_found(boxes_of(client.detect("odd", MIRRORED)), MIRRORED_BOXES, least=0.8)


def test_a_deleted_example_leaves_no_trace(client):
    client.add("undo", PHOTO, EXAMPLES)
    (extra,) = client.add("undo", data.chelsea(), [{"label": "coin", "box": [130, 80, 210, 150]}]).prompts
    client.detect("undo", MIRRORED)
    client.delete_example("undo", extra.id)
    assert client.detect("undo", MIRRORED) == client.detect("coins", MIRRORED)


def test_an_image_gives_the_same_in_a_batch_as_alone(client):
    images, headers = [MIRRORED, ImageOps.flip(PHOTO), PHOTO.resize((500, 300))], client.http.headers
    headers["Cache-Control"] = "no-store"
    together, alone = client.detect_many("coins", images).results, [client.detect("coins", image) for image in images]
    del headers["Cache-Control"]
    for a, b in zip(together, alone, strict=True):
        assert np.allclose(sorted(boxes_of(a)), sorted(boxes_of(b)), atol=0.1)


@pytest.mark.parametrize("tall", [False, True])
def test_a_long_strip(client, tall):
    strip = Image.fromarray(np.tile(PHOTO, (1, 10, 1)))
    truth = [[x1 + 384 * n, y1, x2 + 384 * n, y2] for n in range(10) for x1, y1, x2, y2 in BOXES]
    if tall:
        strip, truth = strip.transpose(Image.Transpose.TRANSPOSE), [[y1, x1, y2, x2] for x1, y1, x2, y2 in truth]
    assert_found(boxes_of(client.find_similar(strip, [{"label": "coin", "box": truth[i]} for i in (1, 8, 20)])), truth)


@pytest.mark.long
def test_a_thousand_small_parts_in_24_megapixels(client):
    rng, image = np.random.default_rng(0), Image.new("RGB", (6000, 4000), (60, 80, 70))
    corners = np.mgrid[0:6000:150, 0:4000:160].reshape(2, -1).T + rng.integers(5, 120, (1000, 2))
    truth = [[x, y, x + 20, y + 20] for x, y in corners.tolist()]
    for x1, y1, x2, y2 in truth:
        ImageDraw.Draw(image).ellipse((x1, y1, x2 - 1, y2 - 1), outline="silver", width=6)
    result = client.find_similar(image, [{"label": "part", "box": box} for box in truth[:3]], max_detections=2000)
    assert_found(boxes_of(result), truth, least=0.97)
    assert not result.truncated


def test_with_a_warm_cache_commands_work_offline_and_with_no_server(real, client, tmp_path):
    MIRRORED.save(image := tmp_path / "coins.png")
    output = vino("detect", image, "-b", "coins", VINO_DATA_DIR=str(real.log_file.parent), HF_HUB_OFFLINE="1")
    assert f"{client.detect('coins', image).counts['coin']} coin" in output


def test_what_download_fetches_is_all_that_any_part_needs(tmp_path):
    for file in map(Path, vino("download").splitlines()):
        (link := tmp_path / file.relative_to(file.parents[3])).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    script = """from vino_core.engine import Engine
engine = Engine.load(device="cpu", precision="float32")
for part in (engine.segmenter, engine.second_look, engine.text_encoder):
    engine.run(part.get())"""
    offline = environment(HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    run = subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_damaged_weights_and_an_unreachable_hub_are_named(tmp_path):
    weights = shutil.copytree(ROOT / "weights", tmp_path / "weights")
    (weights / "model.safetensors").write_bytes(b"junk")
    output = vino("serve", "--port", 0, ok=False, VINO_WEIGHTS=str(weights))
    assert "model.safetensors is missing or damaged; reinstall" in output
    empty = {name: str(tmp_path / "empty") for name in ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")}
    output = vino("serve", "--port", 0, ok=False, **empty, HF_ENDPOINT=f"http://127.0.0.1:{free_port()}")
    assert "cannot download model.safetensors of google/owlvit" in output
