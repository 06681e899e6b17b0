"""What the shipped weights learn from corrections and checked images."""

import io
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from tests.support.coins import BOXES, PHOTO, assert_found, overlaps
from vino_core import Detector
from vino_core.engine import Engine

pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def engine():
    return Engine.load(device="cpu")


@pytest.mark.parametrize("wrong", ["two coins", "a whole coin"])
def test_marking_one_box_as_wrong_removes_it_and_keeps_the_others(engine, wrong):
    other = ImageEnhance.Contrast(ImageOps.flip(PHOTO)).enhance(0.7)
    truth = [[x1, PHOTO.height - y2, x2, PHOTO.height - y1] for x1, y1, x2, y2 in BOXES]
    detector = Detector(engine=engine)
    detector.add(PHOTO, "coin", BOXES[::8])
    row = sorted(box for box in truth if abs(box[1] - truth[9][1]) < 25)
    box = row[1] if wrong == "a whole coin" else [*np.min(row[:2], 0)[:2], *np.max(row[:2], 0)[2:]]
    detector.add(other, "coin", [box], negative=True)
    other.save(file := io.BytesIO(), "JPEG", quality=85)
    found = detector.detect(file.getvalue()).boxes
    assert overlaps(found, [box]).max() < 0.6
    assert_found(found, [coin for coin in truth if coin != box])


def tagged(seed):
    """Discs, most with a tag. The user wants only those, and boxes them with the tag."""
    rng, image, boxes = random.Random(seed), Image.new("RGB", (480, 360), (190 + seed, 185, 170)), []
    pen = ImageDraw.Draw(image)
    for cell in range(6):
        x, y = 60 + cell % 3 * 150 + rng.randint(0, 30), 70 + cell // 3 * 170 + rng.randint(0, 40)
        pen.circle((x, y), 30, (150, 60, 50), "black", 2)
        if rng.random() < 0.65:
            pen.rectangle((x + 38, y - 6, x + 56, y + 6), (60, 60, 60))
            boxes.append([x - 30, y - 30, x + 56, y + 30])
    return image, boxes


def test_checked_images_teach_which_objects_are_wanted_and_how_to_box_them(engine):
    detector = Detector(engine=engine)
    for image, boxes in map(tagged, range(6)):
        detector.add_checked(image, {"tagged": boxes})
    strays = 0
    for image, boxes in map(tagged, (10, 11, 12)):
        found = detector.detect(image, masks=True)
        assert_found(found.boxes[: len(boxes)], boxes, least=1, overlap=0.85)
        strays += len(found) - len(boxes)
        assert found.doubt < len(boxes) / 2
        assert all(0.7 < mask.array().sum() / (np.pi * 30**2) < 1.5 for mask in found.masks)
    assert strays <= 1  # Of four discs without a tag.
    assert detector.report().overall.f1 > 0.9


def test_an_image_framed_like_the_checked_ones_is_looked_at_once(engine, monkeypatch):
    detector, encoder, windows = Detector(engine=engine), engine.encoder, []
    for image, boxes in map(tagged, range(3)):
        detector.add_checked(image, {"tagged": boxes})
    detector.prepare()
    monkeypatch.setattr(engine, "encoder", lambda batch: windows.extend(batch) or encoder(batch))
    assert len(detector.detect(tagged(10)[0])) >= 5
    assert len(windows) == 1
