import gc
import threading
import weakref
from queue import Queue

import pytest
import torch

from tests.support.pictures import scene
from vino_core.data.images import load_picture
from vino_core.data.windows import Window
from vino_core.modeling.config import BackboneConfig
from vino_core.runtime import rendering
from vino_core.runtime.rendering import Renderer, render, stacked_on

CONFIG, PICTURE = BackboneConfig(), load_picture(scene())
WINDOWS = [Window(PICTURE, (x, 0, x + 90, 80), flipped=x == 10, share=0.1) for x in (0, 10, 20)]


@pytest.fixture
def threads(monkeypatch):
    """The name of the thread of each rendering."""
    names = Queue()
    monkeypatch.setattr(
        rendering, "render", lambda *given: names.put(threading.current_thread().name) or render(*given)
    )
    return names


def test_threads_give_the_same_bytes_in_the_same_order():
    renderer, windows = Renderer(CONFIG, 2), [*WINDOWS, WINDOWS[0]]
    renderer.expect(windows[:0:-1])
    torch.testing.assert_close(renderer(windows), Renderer(CONFIG, 0)(windows), rtol=0, atol=0)


def test_expected_windows_are_rendered_once_elsewhere_before_they_are_asked_for(threads):
    renderer = Renderer(CONFIG, 2)
    renderer.expect(WINDOWS[:2])
    renderer.expect(WINDOWS)
    assert all(threads.get(timeout=20).startswith("render") for _ in WINDOWS)
    assert len(renderer(WINDOWS)) == len(WINDOWS) and threads.empty()


def test_a_window_that_is_no_longer_expected_is_forgotten(threads):
    renderer = Renderer(CONFIG, 1)
    renderer.expect(WINDOWS[:1])
    threads.get(timeout=20)
    renderer.expect([])
    renderer(WINDOWS[:1])
    assert threads.qsize() == 1


def test_a_job_that_has_ended_leaves_no_picture_behind():
    renderer, picture = Renderer(CONFIG, 1), load_picture(scene())
    renderer.expect([Window(picture, picture.box)])
    alive = weakref.ref(picture)
    del picture
    renderer(WINDOWS[:1])  # The one thread has done all that came before.
    gc.collect()
    assert alive() is None


def test_a_batch_is_its_images_in_order():
    images = [rendered["matcher"] for rendered in Renderer(CONFIG, 0)(WINDOWS)]
    assert torch.equal(stacked_on(torch.device("cpu"), images), torch.stack(images))
