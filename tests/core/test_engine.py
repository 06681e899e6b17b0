"""The engine's own rules, with the stand-in's networks."""

import pytest

from tests.support.pictures import BLUE, BLUE_BOX, GREEN, RED, RED_BOX, SMALL_RED_BOX, near, scene
from tests.support.stand_in import stand_in
from vino_core import Detector
from vino_core.bank.prepared import WHOLE
from vino_core.data.images import load_picture
from vino_core.data.windows import Window
from vino_core.errors import InputError
from vino_core.inference.search import compiled_for
from vino_core.modeling.config import NetworkConfig
from vino_core.modeling.features import Batch


@pytest.fixture
def detector():
    return Detector(engine=stand_in())


@pytest.mark.parametrize("quality", ["auto", "best"])
def test_objects_that_several_tiles_see_are_counted_once(detector, quality):
    boxes = [[x, y, x + 22, y + 22] for x in range(15, 760, 90) for y in range(25, 560, 110)]
    image = scene(*((box, RED) for box in boxes), size=(800, 600))
    detector.add(image, "red", boxes[:1])
    found = detector.detect(image, quality, masks=True)
    assert sorted(found.boxes.tolist(), key=lambda box: (round(box[0] / 90), box[1])) == near(boxes)
    assert [mask.array().sum() for mask in found.masks] == pytest.approx([22**2] * len(boxes), rel=0.15)


def test_a_negative_removes_its_kind_and_no_other(detector):
    detector.add(scene(), "part", [RED_BOX, BLUE_BOX])
    assert detector.detect(scene()).counts == {0: 3}
    detector.add(scene(), "part", [SMALL_RED_BOX], negative=True)
    assert detector.detect(scene()).boxes == near([BLUE_BOX])


def test_a_text_serves_until_its_class_has_an_example(detector):
    detector.describe("part", "a blue block")
    assert detector.detect(scene()).boxes == near([BLUE_BOX])
    detector.add(scene(), "part", [RED_BOX])
    assert detector.detect(scene()).boxes == near([RED_BOX, SMALL_RED_BOX])


def test_a_refused_call_leaves_the_detector_as_it_was(detector):
    detector.add(scene(), "part", [BLUE_BOX])
    with pytest.raises(InputError, match="word pieces"):
        detector.describe("other", "a very " * 10 + "red block")
    for name, value in {"quality": "Fast", "threshold": 50, "max_detections": -1}.items():
        with pytest.raises(InputError, match=name):
            detector.detect(scene(), **{name: value})
    assert (detector.labels, detector.detect(scene()).counts) == (["part"], {0: 1})


@pytest.fixture(scope="module")
def many_labels():
    detector = Detector(engine=stand_in())
    for number in range(NetworkConfig.shortlist + 8):
        detector.add(scene((RED_BOX, GREEN), shade=60 + number), f"green {number}", [RED_BOX])
    detector.add(scene((RED_BOX, BLUE)), "blue", [RED_BOX])
    return detector


def test_one_class_is_found_among_more_than_the_shortlist_holds(many_labels):
    assert many_labels.detect(scene()).counts == {many_labels.labels.index("blue"): 1}


def test_a_label_that_is_asked_for_is_searched_for_among_any_number(many_labels):
    engine, bank, picture = many_labels.engine, many_labels.prepare(), load_picture(scene((RED_BOX, GREEN)))
    window = Batch.of(engine.encode([Window(picture, picture.box)]), [4 / 3], [1])

    def searched(asked):
        return compiled_for(engine.weights, bank, window, WHOLE, asked).classes.labels.tolist()

    left_out = set(bank.label_ids) - set(searched(()))
    assert len(left_out) == 9
    assert searched(left_out) == bank.label_ids
