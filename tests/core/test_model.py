import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps
from safetensors.torch import save_file
from skimage import data
from torchvision.ops import nms
from transformers import OwlViTForObjectDetection

from tests.support.coins import BOXES, PHOTO, assert_found, overlaps
from tests.support.command import vino
from tests.support.devices import OneDevice
from vino_core import Detector, InputError
from vino_core.data.images import load_picture
from vino_core.data.windows import Window
from vino_core.engine import Engine
from vino_core.modeling.config import SHIPPED_WEIGHTS, BackboneConfig
from vino_core.modeling.encoders.pixels import CLIP_COLOURS, standardise
from vino_core.modeling.weights import Weights
from vino_core.runtime.backbones import Backbones, builders
from vino_core.runtime.device import Runtime

pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def model():
    return Engine.load(device="cpu")


def coin_finder(model):
    detector = Detector(engine=model)
    detector.add(PHOTO, "coin", BOXES[::8])
    return detector


def test_the_library_detects_without_a_server(model):
    with pytest.raises(InputError, match="empty"):
        Detector(engine=model).detect(PHOTO)
    found = coin_finder(model).detect(PHOTO, max_detections=5)
    assert (len(found), found.truncated, found.scores.tolist()) == (5, True, sorted(found.scores, reverse=True))
    assert found.counts[0] == pytest.approx(24, abs=1)


def test_float32_finds_the_same_boxes_as_the_default_precision(model):
    plain, tuned = (coin_finder(m).detect(PHOTO).boxes for m in (Engine.load(None, "cpu", "float32"), model))
    assert_found(plain, BOXES)
    assert np.median(overlaps(plain, tuned).max(1)) > 0.95


def test_the_full_proposer_is_transformers_owl_vit():
    config, pixels = BackboneConfig(proposer_depth=12), torch.from_numpy(np.array(PHOTO.resize((768, 768))))[None]
    repository, commit = config.proposer.split("@")
    theirs = OwlViTForObjectDetection.from_pretrained(repository, revision=commit).requires_grad_(False)
    grid = theirs.image_embedder(standardise(pixels, CLIP_COLOURS))[0]
    assert torch.allclose(
        builders(config)["proposer"]()(pixels)[0], theirs.box_predictor(grid.flatten(1, 2), grid), atol=1e-3
    )


def discs(colours):
    image, boxes = Image.new("RGB", (640, 480), (205, 200, 190)), {}
    for cell, colour in enumerate(colours * 4):
        box = [x := 40 + cell % 4 * 150 + cell * 3, y := 40 + cell // 4 * 150 + cell % 3 * 9, x + 64, y + 64]
        ImageDraw.Draw(image).ellipse(box, colour, "black", 3)
        boxes.setdefault(colour, []).append(box)
    return image, boxes


def test_a_class_with_two_looks_finds_both_and_a_negative_removes_its_kind(model):
    image, boxes = discs(["crimson", "darkorange", "navy"])
    detector = Detector(engine=model)
    detector.add(image, "disc", boxes["crimson"][:2] + boxes["navy"][:1])
    assert (overlaps(detector.detect(image).boxes, boxes["crimson"] + boxes["navy"]).max(0) > 0.7).all()
    detector.add(image, "disc", boxes["darkorange"][:1], negative=True)
    assert_found(detector.detect(image).boxes, boxes["crimson"] + boxes["navy"], least=1)


def test_boxes_come_out_looser_for_a_user_who_draws_them_loosely(model):
    image, boxes = discs(["crimson"] * 3)
    widths = []
    for margin in (0, 9):
        detector = Detector(engine=model)
        detector.add(image, "disc", np.array(boxes["crimson"][:6]) + np.array([-1, -1, 1, 1]) * margin)
        found = detector.detect(image, "fast").boxes
        widths.append(np.median(found[:, 2] - found[:, 0]))
    assert widths == pytest.approx([64, 82], abs=6)


def test_one_class_among_two_hundred_is_still_found(model):
    detector, corners = coin_finder(model), np.mgrid[0:400:20, 0:400:40].reshape(2, -1).T
    for number, (x, y) in enumerate(corners):
        detector.add(data.astronaut(), f"patch {number}", [[x, y, x + 70, y + 70]])
    found = detector.detect(PHOTO, "fast")
    assert_found(found.boxes[found.label_ids == 0], BOXES)


def test_a_stray_tensor_is_caught():
    with OneDevice(), pytest.raises(AssertionError, match="mixes"):
        torch.ones(2, 2, device="meta") @ torch.ones(2, 2)


def test_the_backbones_keep_to_their_device():
    backbones = Backbones(BackboneConfig(), Runtime(torch.device("meta"), "float32"), {})
    picture = load_picture(PHOTO)
    with OneDevice():
        features = backbones([Window(picture, picture.box), Window(picture, (0, 0, 90, 200))])
    assert {value.device.type for item in features for value in vars(item).values()} == {"meta"}


def test_no_tensor_is_made_on_the_default_device(model, monkeypatch):
    """On a GPU the default device is the wrong one. Here it is `meta`, so any tensor made there fails when used."""
    detector = coin_finder(model)
    detector.add_crop(PHOTO.crop(BOXES[2]), "other")
    detector.add(PHOTO, "coin", [[0, 0, 20, 20]], negative=True)
    # torchvision makes a scalar on the default device, which is harmless.
    monkeypatch.setattr(
        "vino_core.inference.merging.batched_nms", lambda boxes, scores, _, limit: nms(boxes, scores, limit)
    )
    with torch.device("meta"), OneDevice():
        assert len(detector.detect(ImageOps.flip(PHOTO), "best", threshold=0.1)) >= 20


def test_onnx_runtime_is_told_to_send_nothing_before_it_loads():
    code = """
import os, sys, vino_core.engine
assert "onnxruntime" not in sys.modules
vino_core.engine.Engine.load(None, "cpu", "int8")
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_training_resumes_and_gives_weights_that_evaluate(tmp_path):
    images, annotations = [], []
    for number in range(4):
        ImageOps.expand(PHOTO, 9 * number).save(tmp_path / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png"})
        for x1, y1, x2, y2 in BOXES:
            annotations.append(
                {"image_id": number, "category_id": 1, "bbox": [x1 + 9 * number, y1 + 9 * number, x2 - x1, y2 - y1]}
            )
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "coin"}]}
    (file := tmp_path / "coins.json").write_text(json.dumps(coco))
    run = tmp_path / "run"
    run.mkdir()
    # With the shipped ranges, the int8 graphs that are already prepared serve here too.
    save_file(Weights.read(SHIPPED_WEIGHTS).ranges, run / "ranges.safetensors")
    sizes = [
        "--scenes=20",
        "--taught-scenes=1",
        "--episodes=40",
        "--alignment-steps=120",
        "--region-steps=70",
        "--decoder-steps=30",
    ]
    vino("train", file, "--run", run, *sizes)
    first = (run / "weights/model.safetensors").read_bytes()
    for checkpoint in [*run.glob("region-*"), *run.glob("decoder-*")]:
        checkpoint.unlink()
    vino("train", file, "--run", run, *sizes, "--alignment-steps=2", "--region-steps=1", "--decoder-steps=1")
    vino("train", file, "--run", run, *sizes)
    assert (run / "weights/model.safetensors").read_bytes() == first
    assert len(list(run.glob("tokens-*"))) == 2
    table = vino("eval", file, "--quality=fast", VINO_WEIGHTS=str(run / "weights"))
    assert float(table.partition("mean")[2].split()[1]) > 30
