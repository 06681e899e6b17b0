import csv
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from tests.support.command import vino
from tests.support.pictures import BLUE, RED, add, scene
from vino_cli.video.counting import Line, Tally
from vino_cli.video.reading import Video
from vino_client import Detection
from vino_core.errors import InputError


def film(path, images, times=None, rotation=0, sound=0, codec="h264", **options):
    """`times` are in milliseconds, and `sound` in seconds."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        stream.codec_context.width, stream.codec_context.height = images[0].size
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        if sound:
            audio = container.add_stream("aac", 8000, layout="mono")
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux(audio.encode(samples) + audio.encode(None))
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = times[index] if times else 100 * index, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def belt(count=24):
    """Two red squares go right across the middle, a blue one goes left, and a blue one stands still."""

    def square(x, y, colour):
        return [x, y, x + 30, y + 30], colour

    moving = [(10, 10, 8, RED), (-70, 10, 10, RED), (200, 50, -7, BLUE), (10, 88, 0, BLUE)]
    return [scene(*(square(x + n * v, y, c) for x, y, v, c in moving), size=(240, 120)) for n in range(count)]


def noise(count):
    return [Image.fromarray(part) for part in np.random.default_rng(0).integers(0, 255, (count, 48, 64, 3), np.uint8)]


@pytest.fixture
def run(server, bank):
    add(server.http, bank)
    return lambda command, *more, **how: vino(command, *more, "-b", bank, VINO_URL=server.url, **how)


def test_a_turned_video_with_a_pause_is_counted_drawn_and_tracked(run, tmp_path):
    times = [100 * number + 9000 * (number > 11) for number in range(24)]
    video = film(tmp_path / "12:30.MOV", [image.rotate(90, expand=True) for image in belt()], times, rotation=-90)
    names = {"--out": "drawn.mp4", "--counts": "counts.csv", "--tracks": "tracks.txt", "--crops": "crops"}
    files = [part for option, name in names.items() for part in (option, tmp_path / name)]
    output = run("detect", video, *files, "--line", "120,0,120,120", "--quality", "fast")
    assert "2 blue, 2 red; left: 1 blue; right: 2 red" in output
    rows = list(csv.DictReader((tmp_path / "counts.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["seconds"]) * 1000 for row in rows] == pytest.approx(times)
    assert [rows[0]["red"], rows[0]["red right"], rows[-1]["red total"], rows[-1]["blue left"]] == ["1", "0", "2", "1"]
    tracks = np.loadtxt(tmp_path / "tracks.txt", delimiter=",")
    still = tracks[tracks[:, 3] > 80]
    assert (set(tracks[:, 1]), len(set(still[:, 1])), still[:, 0].tolist()) == ({1, 2, 3, 4}, 1, list(range(1, 25)))
    assert still[0, 2:6] == pytest.approx([10, 88, 30, 30], abs=2)
    assert sorted(path.parent.name for path in tmp_path.glob("crops/*/*")) == ["blue", "blue", "red", "red"]
    with av.open(str(tmp_path / "drawn.mp4")) as drawn:
        frames = list(drawn.decode())
    assert [frame.time * 1000 for frame in frames] == pytest.approx(times)
    assert frames[0].to_image().size == (240, 120) and min(frames[0].to_image().getpixel((120, 100))) > 200


def test_a_pan_with_a_step_counts_each_object_once(run, tmp_path):
    ground = Image.fromarray(np.random.default_rng(0).integers(60, 200, (20, 150), np.uint8))
    ground = ground.resize((1200, 160), Image.Resampling.BICUBIC).convert("RGB")
    for number in range(12):
        ground.paste(RED, (x := 20 + 97 * number, y := 10 + 37 * number % 110, x + 22, y + 22))
    video = film(tmp_path / "pan.mkv", [ground.crop((x, 0, x + 240, 160)) for x in range(0, 961, 12)])
    found = json.loads(run("detect", video, "--step", 3, "--json", "--quality", "fast").splitlines()[0])
    assert (found["counts"], found["frames"]) == ({"red": 12}, 27)


def test_a_video_that_is_cut_off_keeps_what_was_read(run, tmp_path):
    video = film(tmp_path / "belt.mp4", belt(60), codec="mpeg4", movflags="faststart")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    output = run("label", video, "--out", tmp_path / "counts.csv", "--quality", "fast", ok=False)
    assert "2 blue, 2 red" in output and "is cut off at" in output
    assert 10 < len((tmp_path / "counts.csv").read_text().splitlines()) < 60


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.mkv", {"times": [60_000 + 100 * number for number in range(40)]}),
    ],
)
def test_only_a_file_that_is_cut_off_is_called_so(tmp_path, name, options):
    path = film(tmp_path / name, noise(40), **options)
    with Video(path, 1) as video:
        assert [frame.time for frame in video.frames()] == pytest.approx(np.arange(40) / 10)
        video.check_whole()
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with Video(path, 1) as video, pytest.raises(InputError, match="cut off"):
        assert 10 < len(list(video.frames())) < 40
        video.check_whole()


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_sound_may_outlast_the_picture(tmp_path, name):
    with Video(film(tmp_path / name, noise(10), sound=3), 4) as video:
        assert [frame.number for frame in video.frames()] == [1, 5, 9]
        video.check_whole()


def test_a_file_with_no_index_says_so(run, tmp_path):
    video = film(tmp_path / "a.mp4", noise(10))
    video.write_bytes(video.read_bytes()[:3000])
    assert "cut off before its index" in run("detect", video, ok=False)


def test_frames_become_a_training_set_that_holds_back_the_end(run, tmp_path):
    video = film(tmp_path / "belt.mp4", belt(20))
    run("label", video, "--out", tmp_path / "set", "--step", 4)
    (held,) = (tmp_path / "set/val.txt").read_text().splitlines()
    assert held.endswith("0000017.jpg") and Image.open(tmp_path / "set" / held).size == (240, 120)
    assert "Labelled 5 of 5" in run("label", video, "--out", tmp_path / "set", "--step", 2)
    run("label", video, "--out", tmp_path / "labels.json", "--step", 10)
    names = [image["file_name"] for image in COCO(tmp_path / "labels.json").imgs.values()]
    assert [(tmp_path / "labels.frames" / name).is_file() for name in names] == [True, True]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["belt.mp4", "labels.frames", "labels.json", "set"]


@pytest.mark.parametrize(
    ("x", "heights", "crossed"),
    [
        (50, [20, 49, 51, 49, 51, 20], []),
        (50, [20, 49, 51, 49, 80], ["down"]),
        (50, [80, 20, 80, 20], ["up", "down"]),
        (150, [20, 80], []),
    ],
)
@pytest.mark.parametrize("ends", [(0, 50, 100, 50), (100, 50, 0, 50)])
def test_an_object_crosses_a_line_once_each_way_and_only_between_its_ends(ends, x, heights, crossed):
    tally = Tally(Line.through(*ends))
    for number, y in enumerate(heights):
        found = Detection(label="nut" if number == 1 else "bolt", label_id=0, score=1, box=[x - 9, y - 9, x + 9, y + 9])
        tally.update([found], [7], [7])
    tally.update([], [], [])
    assert (tally.counts(), tally.tracks) == ({("bolt", kind): 1 for kind in ("total", *crossed)}, {})
