"""The library without a server: exports, batches, polygons, measures and supervision."""

import math
import zipfile
from pathlib import Path

import numpy as np
import pytest
import supervision
from PIL import Image, ImageDraw

from tests.support.pictures import (
    ALL_MARKS,
    BLUE_BOX,
    RED,
    RED_BOX,
    SCENE,
    SMALL_RED_BOX,
    add,
    check,
    near,
    other_scene,
    parting_threshold,
    scene,
)
from tests.support.stand_in import stand_in
from vino_client import Client, VinoError
from vino_core import Detector, InputError, Mask
from vino_server.messages.results import result_of

TRIANGLE = [[0, 0], [160, 0], [0, 120]]
"""Its box is the whole scene, and it holds only the middle of the large red square."""


@pytest.fixture
def detector():
    detector = Detector(engine=stand_in())
    detector.add(SCENE, "red", [RED_BOX])
    detector.add(SCENE, "blue", [BLUE_BOX])
    return detector


def as_reply(detector, **options):
    return result_of("image", (160, 120), detector.detect(SCENE, **options), detector.bank)


@pytest.mark.parametrize("fit", [False, True])
def test_an_export_gives_the_servers_results(server, bank, tmp_path, fit):
    add(server.http, bank, [{"label": "gone", "box": [1, 1, 5, 5]}, *ALL_MARKS[:2]])
    for number in range(3):
        check(server.http, bank, ALL_MARKS, other_scene(number))
    client, engine = Client(server.url), stand_in()
    client.delete_label(bank, 0)
    client.change_label(bank, 1, threshold=parting_threshold(server.http, bank))
    client.export_bank(bank, tmp_path / "a.vino", fit)
    if fit:
        engine.fit = None
    detector = Detector.load(tmp_path / "a.vino", engine=engine)
    assert as_reply(detector, masks=True) == client.detect(bank, SCENE, masks=True)
    assert (detector.labels, detector.detect(SCENE).counts) == (["unused-0", "red", "blue"], {1: 1, 2: 1})


def test_a_saved_bank_opens_in_a_server_and_with_another_model(server, bank, detector, tmp_path):
    detector.add_checked(other_scene(1), {"red": [RED_BOX, SMALL_RED_BOX], "blue": [BLUE_BOX]})
    detector.describe("green", "a green block")
    detector.save(tmp_path / "a.vino", fit=True)
    Client(server.url).import_bank(bank, tmp_path / "a.vino")
    assert Client(server.url).detect(bank, SCENE) == as_reply(detector)
    other = Detector.load(tmp_path / "a.vino", engine=stand_in(fingerprint="another"))
    assert other.detect(SCENE).counts == {0: 2, 1: 1}


@pytest.mark.parametrize("name", ["format-1.vino", "format-2.vino"])
def test_released_exports_load(name):
    detector = Detector.load(Path(__file__).parents[1] / "data" / name, engine=stand_in())
    assert detector.detect(SCENE).counts[detector.labels.index("red")] == 2


def test_a_bank_that_cannot_be_saved_or_loaded_says_why(detector, tmp_path):
    detector.save(file := tmp_path / "a.vino")
    detector.add(SCENE, "x" * 300, [SMALL_RED_BOX])
    with pytest.raises(InputError, match="name: String should have at most 256"):
        detector.save(file)
    assert Detector.load(file, engine=detector.engine).labels == ["red", "blue"]
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(f"learned/{detector.engine.fingerprint}.safetensors", b"junk")
    with pytest.raises(InputError, match="not a whole VINO export"):
        Detector.load(file, engine=detector.engine)


def test_many_images_share_batches_and_keep_their_order(detector, tmp_path):
    images = [scene(([x, 20, x + 40, 60], RED)) for x in range(5, 105, 10)]
    alone, batches, encode = [detector.detect(image, "fast").boxes for image in images], [], detector.engine.encoder
    detector.engine.encoder = lambda windows: batches.append(len(windows)) or encode(windows)
    assert np.array_equal([found.boxes for found in detector.detect_many(iter(images), "fast")], alone)
    assert batches == [4, 4, 2] and detector.detect_many([]) == []
    (tmp_path / "bad.jpg").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"bad\.jpg: the file is not an image"):
        detector.detect_many([SCENE, tmp_path / "bad.jpg"])


def test_supervision_gets_names_masks_and_measures(detector):
    found = detector.detect(SCENE, masks=True)
    theirs = found.to_supervision()
    assert theirs["class_name"].tolist() == ["red", "blue", "red"]
    assert np.array_equal(np.asarray(theirs.mask), [mask.array() for mask in found.masks])
    assert theirs["area"].tolist() == theirs.area.tolist()
    assert supervision.MaskAnnotator().annotate(scene(), theirs).getpixel((30, 40)) != RED
    assert len(detector.detect(scene(([0, 0, 1, 1], RED)), masks=True, threshold=1).to_supervision()) == 0


def test_a_polygon_counts_before_the_cap(server, bank, detector):
    add(server.http, bank)
    found = Client(server.url).detect(bank, SCENE, region=TRIANGLE, masks=True)
    assert found == as_reply(detector, region=np.array(TRIANGLE), masks=True)
    assert [item.box for item in found.detections] == near([RED_BOX])
    assert (found.detections[0].area, found.detections[0].length) == pytest.approx((1600, 40), rel=0.05)
    capped = detector.detect(SCENE, region=[[160, 0], [160, 120], [0, 120]], max_detections=1)
    assert (capped.counts, capped.truncated, capped.boxes) == ({1: 1, 0: 1}, True, near([BLUE_BOX]))


@pytest.mark.parametrize(
    ("region", "words"),
    [
        ([[0, 0], [90, 90], [90, 0], [0, 90]], "crosses itself"),
        ([[0, 0], [90, 90]], "a polygon as"),
        ([[0, 0], 5, [90, 90]], "a polygon as"),
        ([[0, 0], [1, 0], [0, 1]], "normalised"),
    ],
)
def test_a_polygon_that_cannot_be_meant_is_refused(server, bank, region, words):
    add(server.http, bank)
    with pytest.raises(VinoError, match=words) as refusal:
        Client(server.url).detect(bank, SCENE, region=region)
    assert refusal.value.status == 422


@pytest.mark.parametrize("angle", [0, 30, 90, -45, -80])
def test_a_turned_bar_is_measured(angle):
    along = np.array([math.cos(math.radians(angle)), -math.sin(math.radians(angle))])
    corners = [800 + 480 * a * along + 120 * b * along[::-1] * [1, -1] for a, b in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
    ImageDraw.Draw(image := Image.new("F", (1600, 1600), -1)).polygon([tuple(c) for c in corners], 1)
    measures = Mask(np.asarray(image.reduce(8)), (0, 0, 200, 200), (0, 0, 200, 200), 200, 200).measures()
    assert measures.area == pytest.approx(3600, rel=0.02)
    assert measures[1:] == pytest.approx((120, 30, angle), abs=1)


def test_an_empty_mask_measures_nothing():
    assert Mask(-np.ones((4, 4), np.float32), (0, 0, 9, 9), (0, 0, 9, 9), 9, 9).measures() == (0, 0, 0, 0)
