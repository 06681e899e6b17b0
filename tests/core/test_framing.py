"""The shipped weights, on images that are framed otherwise than the examples' scenes."""

import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support.coins import assert_found
from vino_core import Detector

pytestmark = pytest.mark.weights


def washers(size, side, count, seed=0):
    rng, image, boxes = random.Random(seed), Image.new("RGB", size, (50, 74, 62)), []
    cells = [
        (x, y) for x in range(0, size[0] - 2 * side + 1, 2 * side) for y in range(0, size[1] - 2 * side + 1, 2 * side)
    ]
    for x, y in rng.sample(cells, count):
        boxes.append([x := x + rng.randint(4, side - 4), y := y + rng.randint(4, side - 4), x + side, y + side])
        ImageDraw.Draw(image).ellipse(boxes[-1], outline=(200, 204, 210), width=side // 4)
    return image, boxes


@pytest.fixture(scope="module")
def detector():
    detector, (image, boxes) = Detector(device="cpu"), washers((400, 400), 80, 4)
    detector.add(image, "washer", boxes[:3])
    return detector


@pytest.mark.parametrize(
    ("size", "side", "count"), [((2400, 1800), 80, 40), ((640, 480), 36, 24)], ids=["larger", "far"]
)
def test_smaller_objects_are_found_unasked(detector, size, side, count):
    image, boxes = washers(size, side, count, 1)
    assert_found(detector.detect(image).boxes, boxes)


def test_far_larger_objects_are_found_unasked():
    detector, (image, boxes) = Detector(device="cpu"), washers((1600, 1200), 36, 60)
    detector.add(image, "washer", boxes[:3])
    image, boxes = washers((900, 900), 220, 3, 1)
    assert_found(detector.detect(image).boxes, boxes, least=1)


def test_a_region_gives_what_its_crop_gives(detector):
    crop, boxes = washers((480, 480), 80, 6, 2)
    (image := Image.new("RGB", (1600, 1200), "grey")).paste(crop, (800, 400))
    in_region = detector.detect(image, region=(800, 400, 1280, 880)).boxes - np.array([800, 400] * 2)
    assert_found(in_region, boxes, least=1)
    assert_found(in_region, detector.detect(crop).boxes, least=1, overlap=0.9)


def test_a_stated_size_is_searched_for_and_fast_says_when_it_cannot_look_so_closely(detector):
    image, boxes = washers((1600, 1200), 24, 12, 3)
    found = detector.detect(image, object_size=24)
    assert_found(found.boxes, boxes)
    assert [found.truncated, detector.detect(image, "fast", object_size=24).truncated] == [False, True]


def test_a_crowd_gets_more_tiles(detector):
    image, boxes = washers((1600, 1200), 24, 800, 4)
    found = detector.detect(image, object_size=24, max_detections=2000)
    assert_found(found.boxes, boxes)
    assert not found.truncated
