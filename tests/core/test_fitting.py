"""The parts of a fit that need no network."""

from types import SimpleNamespace

import pytest
import torch

from vino_core.bank.calibration import Calibration
from vino_core.bank.checked import Checked
from vino_core.bank.contents import Contents
from vino_core.data.boxes import share_inside
from vino_core.fitting.calibrating import calibrate, calibrate_roughly
from vino_core.fitting.reporting import report_on
from vino_core.fitting.sample import MOST_WINDOWS, sample
from vino_core.fitting.trials import Trial
from vino_core.inference.candidates import Candidates
from vino_core.runtime.jobs import run

THRESHOLD, WHOLE = 0.15, (0, 0, 1000, 1000)


def at(place):
    return 20.0 * place, 0.0, 20.0 * place + 15, 15.0


def trial(number, truth, found, known=9):
    """Rows of place and label; and of place, label and score."""
    image = Checked(
        "", f"{number}", 1000, 1000, WHOLE, tuple(at(p) for p, _ in truth), tuple(c for _, c in truth), known
    )
    places, labels, scores = zip(*found, strict=True)
    boxes = torch.tensor([at(place) for place in places])
    return Trial.of(Candidates(boxes, torch.tensor(scores), torch.tensor(labels), boxes, boxes), image, WHOLE, set())


def test_each_label_gets_the_threshold_that_counts_it_right():
    """Label 0 scores too low, and label 1's false detections too high."""
    truth = [(place, place // 4) for place in range(8)]
    found = [
        *((p, 0, 0.08) for p in range(4)),
        *((p, 1, 0.9) for p in range(4, 8)),
        (9, 0, 0.006),
        (10, 1, 0.3),
        (11, 1, 0.3),
    ]
    trials = [trial(number, truth, found) for number in range(6)]
    assert report_on(trials, Calibration(), THRESHOLD).overall.miscount == 0.75
    calibration = run(None, calibrate(trials, THRESHOLD))
    assert report_on(trials, calibration, THRESHOLD).overall.f1 == 1
    scores = trials[0].calibrated(calibration, THRESHOLD)
    assert calibration.doubt(calibration.chances(scores, THRESHOLD), scores >= THRESHOLD) < 2


def test_fainter_detections_are_shown_in_a_crowd_and_if_the_examples_hardly_find_each_other():
    def shown(example_score, crowd=0):
        raw = torch.tensor([0.07, 0.2, 0.55] + [0.9] * crowd)
        calibration = calibrate_roughly([example_score] * 5, [0], THRESHOLD)
        scores = calibration.scores(raw, torch.zeros_like(raw).long(), raw < 0, THRESHOLD)
        return int((scores[:3] >= THRESHOLD).sum())

    assert [shown(0.1), shown(0.25), shown(0.9), shown(0.9, crowd=200)] == [3, 2, 1, 2]


def test_an_object_that_two_classes_claim_is_counted_once():
    one = trial(0, [(0, 0)], [(0, 0, 0.9), (0, 1, 0.88)])
    assert one.labels[one.calibrated(Calibration(), THRESHOLD) >= THRESHOLD].tolist() == [0]


def test_the_report_counts_each_kind_of_mistake_and_narrows_with_more_images():
    def report(images):
        truth, found = (
            [(0, 0), (1, 0), (2, 0), (3, 1)],
            [(0, 0, 0.9), (1, 1, 0.8), (3, 1, 0.7), (5, 0, 0.3), (6, 2, 0.9)],
        )
        trials = [trial(n, truth, found if n % 2 else found[:3], known=2) for n in range(images)]
        return report_on(trials, Calibration(), THRESHOLD)

    few, many = report(4), report(40)
    assert (few.overall.precision, few.overall.recall, few.overall.miscount) == (
        pytest.approx(8 / 14, abs=1e-3),
        0.5,
        10 / 16,
    )
    assert (few.labels[1].precision, few.labels[1].recall, few.labels.keys()) == (0.5, 1, {0, 1})
    assert {(item.box, item.label_id, item.found_id) for item in few.disagreements} == {
        (at(1), 0, 1),
        (at(5), None, 0),
        (at(2), 0, None),
    }
    (low, high), (lower, higher) = many.overall.intervals["f1"], few.overall.intervals["f1"]
    assert lower < low < many.overall.f1 < high < higher


@pytest.mark.parametrize("size", [0.004, 0.06, 0.3])
def test_a_fit_to_a_thousand_images_looks_through_a_bounded_number_of_windows(size):
    whole = 0, 0, 6000, 4000
    images = [Checked("", f"{n}", 6000, 4000, whole, ((3000, 2000, 3020, 2020),), (n % 500,), 500) for n in range(1000)]
    sheets = sample(Contents.of(images), SimpleNamespace(sizes=[size]))
    assert sum(len(sheet.passes) for sheet in sheets) <= MOST_WINDOWS
    assert len({sheet.labels for sheet in sheets}) == len(sheets) >= 24
    assert all(share_inside(sheet.boxes[0], sheet.measured) > 0.5 for sheet in sheets)
