import json

import pytest

from tests.support import golden
from tests.support.coins import assert_found, overlaps

pytestmark = pytest.mark.weights
SCORE, PIXELS, AREA = 0.01, 0.5, 0.03


@pytest.fixture(scope="module")
def engine():
    return golden.load_engine()


def assert_among(rows, others):
    """A row whose score is within the tolerance of the floor may be missing from the others."""
    for label, score, box, area in rows:
        if score > golden.FLOOR + SCORE:
            alike = [other for other in others if other[0] == label]
            assert alike[overlaps([other[2] for other in alike], [box]).argmax()][1:] == [
                pytest.approx(score, abs=SCORE),
                pytest.approx(box, abs=PIXELS),
                pytest.approx(area, rel=AREA),
            ]


@pytest.mark.parametrize("case", golden.CASES)
def test_the_shipped_weights_give_what_they_gave(engine, case):
    found, recorded = golden.outputs(engine, case), json.loads(golden.FILE.read_text())[case]
    assert_among(recorded, found)
    assert_among(found, recorded)
    # The record must be right too, and not only the same.
    for label, truth in enumerate(golden.tray(2)[1][:2]):
        assert_found([row[2] for row in recorded if row[0] == label][: len(truth)], truth, least=1)
