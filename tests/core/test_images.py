import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.support.pictures import encoded, scene
from vino_core.data.images import image_size, load_picture
from vino_core.errors import InputError

PLAIN = scene()
GREY = PLAIN.convert("L")
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def assert_shows(source, expected):
    picture = load_picture(source)
    assert (picture.width, picture.height, picture.pixels.mode) == (*expected.size, "RGB")
    assert np.abs(np.asarray(picture.pixels, float) - np.asarray(expected.convert("RGB"))).mean() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = PLAIN.transpose(STORED_AS[orientation]) if orientation > 1 else PLAIN
    file = encoded(stored, kind, exif=exif.tobytes())
    assert_shows(file, PLAIN)
    assert image_size(file) == PLAIN.size


@pytest.mark.parametrize(
    ("image", "kind", "expected"),
    [
        (PLAIN, "BMP", PLAIN),
        (PLAIN, "GIF", PLAIN),
        (PLAIN.quantize(), "PNG", PLAIN),
        (PLAIN.convert("CMYK"), "JPEG", PLAIN),
        (PLAIN.convert("RGBA"), "PNG", PLAIN),
        (Image.new("RGBA", (9, 9)), "PNG", Image.new("RGB", (9, 9), "white")),
        (GREY, "JPEG", GREY),
        (GREY.convert("LA"), "PNG", GREY),
        (Image.fromarray(np.asarray(GREY, np.uint16) * 257), "PNG", GREY),
        (Image.fromarray(np.asarray(GREY, np.uint16) * 16), "TIFF", GREY),
        (Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF", GREY),
    ],
)
def test_every_mode_shows_the_same(image, kind, expected):
    assert_shows(encoded(image, kind), expected)


def test_a_file_of_several_pictures_shows_its_first():
    assert_shows(encoded(PLAIN, "MPO", save_all=True, append_images=[scene(shade=0)]), PLAIN)


def test_a_tiff_of_several_pages_is_refused_but_one_with_a_thumbnail_is_not():
    with pytest.raises(InputError, match="several pages"):
        load_picture(encoded(PLAIN, "TIFF", save_all=True, append_images=[PLAIN, PLAIN]))
    thumbnail = PLAIN.resize((16, 12))
    thumbnail.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    assert_shows(encoded(PLAIN, "TIFF", save_all=True, append_images=[thumbnail]), PLAIN)


def test_a_pngs_size_is_read_without_its_pixels_wherever_its_orientation_is():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = encoded(PLAIN.transpose(STORED_AS[6]), exif=exif.tobytes())
    first, pixels, end = (file.index(kind) - 4 for kind in (b"eXIf", b"IDAT", b"IEND"))
    assert_shows(late := file[:first] + file[pixels:end] + file[first:pixels] + file[end:], PLAIN)
    for whole in (late, encoded(PLAIN)):
        start = whole.index(b"IDAT") + 4
        assert image_size(whole[:start] + bytes(20) + whole[start + 20 :]) == PLAIN.size


def test_paths_arrays_and_images_are_taken(tmp_path):
    (path := tmp_path / "really-a-png.jpg").write_bytes(encoded(PLAIN))
    for source in (path, str(path), PLAIN, np.asarray(PLAIN)):
        assert_shows(source, PLAIN)
    with pytest.raises(InputError, match="uint8"):
        load_picture(np.zeros((3, 9, 9)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_shrunk_picture_keeps_its_own_coordinates(kind):
    picture = load_picture(encoded(PLAIN.resize((1600, 1200)), kind), detail=lambda *_: 280)
    assert (picture.width, picture.pixels.width) == (1600, 400)
    assert picture.render((280, 380, 320, 420), (1, 1)).getpixel((0, 0)) == pytest.approx(
        PLAIN.getpixel((30, 40)), abs=5
    )


@pytest.mark.parametrize("side", [None, 300])
@pytest.mark.parametrize("mode", ["I;16", "RGBA", "P"])
def test_tiles_leave_no_seams_and_share_one_white(mode, side):
    noise = np.random.default_rng(0).integers(0, 16, (1100, 2300), np.uint8)
    noise[-1, -1] = 255
    grey = Image.fromarray(noise)
    image = Image.fromarray(noise.astype(np.uint16) * 257) if mode == "I;16" else grey.convert(mode)
    assert load_picture(image, detail=lambda *_: side).pixels == grey.convert("RGB").reduce(3 if side else 1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("mode", "kind", "depth"), [("RGBA", "PNG", 4), ("RGB", "PNG", 4), ("I;16", "TIFF", 2)])
def test_a_large_image_is_in_memory_only_once(tmp_path, mode, kind, depth):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if kind == "PNG" else 1
    Image.new(mode, (6000, 5000)).save(file := tmp_path / "large", kind, exif=exif, compress_level=1)
    script = """import re, sys
from vino_core.data.images import load_picture
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
load_picture(sys.argv[1], detail=lambda *_: 480)
print(peak() - before)"""
    assert int(subprocess.check_output([sys.executable, "-c", script, file])) < 1.5 * depth * 6000 * 5000
