from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.pictures import MARKS, RED_BOX, SCENE, scene
from tests.support.processes import free_port
from vino_client import Client, Failure, VinoError


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


def test_every_kind_of_image_is_taken(client, bank, tmp_path):
    (path := tmp_path / "tray é.png").write_bytes(SCENE)
    client.add(bank, path, [{"label": "red", "box": np.array(RED_BOX)}])
    for image in (path, str(path), SCENE, scene(), scene().quantize(), np.asarray(scene())):
        assert client.detect(bank, image).counts == {"red": 2}
    assert client.detect(bank, path, masks=True, region=(0, 0, 55, 70)).detections[
        0
    ].mask.array().sum() == pytest.approx(1600, rel=0.1)
    assert isinstance(client.detect_many(bank, [SCENE, b"junk"]).results[1], Failure)
    assert client.find_similar(SCENE, MARKS[1:]).counts == {"blue": 1}


def test_a_banks_life(client, bank, tmp_path):
    marks = [{"label": "red", "box": [10 + index / 200, 20, 50, 60]} for index in range(130)]
    client.add(bank, SCENE, marks)
    client.export_bank(bank, tmp_path / "bank.vino")
    client.delete_bank(bank)
    assert bank not in [item.name for item in client.banks()]
    client.import_bank(bank, tmp_path / "bank.vino")
    assert client.change_label(bank, 0, name="rouge").labels[0].name == "rouge"
    assert len(examples := list(client.examples(bank))) == 130
    assert client.delete_example(bank, examples[0].id).example_count == 129


def test_errors_carry_the_servers_words(client, bank):
    with pytest.raises(VinoError, match="no bank") as caught:
        client.detect(bank, SCENE)
    assert caught.value.status == 404
    with pytest.raises(VinoError, match="not a name or id"):
        client.delete_example(bank, "..")
    with pytest.raises(VinoError, match="vino serve"):
        Client(f"http://127.0.0.1:{free_port()}").model()


def test_retry_after_is_honoured(start):
    server = start(max_requests=1, delay=0.3)
    with Client(server.url) as client, ThreadPoolExecutor(3) as threads:
        added = list(threads.map(lambda name: client.add(name, SCENE, MARKS), "abc"))
    assert [reply.bank.example_count for reply in added] == [2, 2, 2]
    assert 1 <= server.metric("vino_rejections_total", reason="overload") <= 6


def test_checked_images_and_the_report(client, bank):
    added = client.add(bank, SCENE, MARKS[:1], complete=True, region=np.array([0, 0, 55, 120])).checked
    assert list(client.checked_images(bank)) == [added] and added.region == (0, 0, 55, 120)
    assert client.checked_picture(bank, added.id).startswith(b"\xff\xd8")
    assert (client.report(bank).checked_images, client.report(bank).f1) == (1, None)
    assert client.detect(bank, SCENE, provisional=True, object_size=40).doubt > 0
    assert client.delete_checked(bank, added.id).checked_count == 0
