"""Images that are read in windows, by the client and by the command."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.windows import Window

from tests.support.command import vino
from tests.support.pictures import BLUE, RED, near, scene
from vino_client import Client, Detection, VinoError
from vino_client.large.geojson import write_geojson
from vino_client.large.grid import Grid
from vino_client.large.raster import Raster
from vino_client.large.seams import objects_of

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
BOXES = [[x, y, x + 30, y + 24] for y in range(10, 470, 73) for x in range(5, 660, 61)]
"""Many lie across the edges and seams of 256-pixel windows."""
FIELD = scene(*((box, RED) for box in BOXES), size=(700, 500))
UTM = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.1, 0, 500_000, 0, -0.1, 0)}
"""Its corner is on the equator, at 3 degrees east."""


def tiff(path, bands, size=None, at=(0, 0), **options):
    bands = np.atleast_3d(np.asarray(bands)).transpose(2, 0, 1)
    width, height = size or bands.shape[:0:-1]
    options |= {"tiled": True, "sparse_ok": True, "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", width, height, len(bands), dtype=bands.dtype, **options) as file:
        file.write(bands, window=Window(*at, *bands.shape[:0:-1]))
    return path


def in_order(boxes):
    return sorted(boxes, key=lambda box: (round(box[1] / 73), box[0]))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def client(server, bank, tmp_path):
    client = Client(server.url)
    client.add_large(bank, tiff(tmp_path / "field.tif", FIELD), [{"label": "red", "box": BOXES[40]}], window=256)
    return client


def test_a_stopped_survey_carries_on_and_counts_each_object_once(client, server, bank, tmp_path):
    def stop(done, total):
        if done == 10:
            raise KeyboardInterrupt

    options, steps = {"window": 256, "quality": "fast", "masks": True}, []
    with pytest.raises(KeyboardInterrupt), client.survey(bank, tmp_path / "field.tif", **options) as survey:
        survey.run(stop)
    with client.survey(bank, tmp_path / "field.tif", **options) as survey:
        survey.run(lambda *step: steps.append(step))
        assert (steps[0], steps[-1], survey.counts) == ((10, 15), (15, 15), {"red": len(BOXES)})
        assert in_order(found.box for found in survey) == near(BOXES)
        assert in_order(shapely.Polygon(found.outline).bounds for found in survey) == near(BOXES)
    assert not list(tmp_path.glob("cache/vino/surveys/*"))


def test_a_polygon_limits_the_windows_and_the_objects(client, bank, tmp_path):
    with client.survey(
        bank, tmp_path / "field.tif", 256, quality="fast", region=[[0, 0], [150, 0], [0, 150]]
    ) as survey:
        steps = []
        survey.run(lambda *step: steps.append(step))
        assert steps[-1] == (3, 3)
        assert in_order(found.box for found in survey) == near([*BOXES[:2], BOXES[11]])


def test_a_tiff_that_the_server_refuses_lands_on_the_map(server, bank, tmp_path):
    patch = scene(
        ([100, 100, 160, 140], RED), ([300, 200, 360, 240], RED), ([200, 300, 240, 360], BLUE), size=(400, 400)
    )
    path = tiff(tmp_path / "ortho.tif", patch, (10_000, 9000), (5000, 4000), nodata=0, **UTM)
    with pytest.raises(VinoError, match="read in windows, as `vino detect`"):
        Client(server.url).find_similar(path, [{"label": "red", "box": [5100, 4100, 5160, 4140]}])
    vino("add", path, "-b", bank, "--box", "red=5100,4100,5160,4140", "--point", "blue=5220,4330", VINO_URL=server.url)
    before, out = server.metric("vino_batch_size_sum"), tmp_path / "found.geojson"
    options = "--out", out, "--masks", "--quality", "fast", "--crops", tmp_path / "crops"
    assert "2 red, 1 blue" in vino("detect", path, "-b", bank, *options, VINO_URL=server.url)
    assert server.metric("vino_batch_size_sum") - before < 20  # Of 110 windows, all but four have no data.
    first = min(json.loads(out.read_text())["features"], key=lambda feature: feature["properties"]["box"])
    polygon = shapely.geometry.shape(first["geometry"])
    expected = 3 + 513 / 0.9996 / 111_319.5, -412 / 0.9996 / 110_574.3
    assert polygon.centroid.coords[0] == pytest.approx(expected, abs=1e-6) and polygon.exterior.is_ccw
    assert [first["properties"][name] for name in ("area_m2", "length_m", "width_m")] == pytest.approx(
        [24, 6, 4], rel=0.05
    )
    assert Image.open(next(tmp_path.glob("crops/blue/*"))).getpixel((20, 30)) == BLUE


def test_what_lies_under_a_transparent_part_is_not_found(client, bank, tmp_path):
    (image := FIELD.convert("RGBA")).putalpha(
        Image.fromarray(np.tile(np.uint8(255) * (np.arange(700) < 110), (500, 1)))
    )
    image.save(path := tmp_path / "masked.png")
    with client.survey(bank, path, 256, quality="fast") as survey:
        assert in_order(found.box for found in survey) == near([box for box in BOXES if box[2] < 110])


def test_a_checked_region_becomes_checked_windows(client, bank, tmp_path):
    marks = [{"label": "red", "box": box} for box in BOXES[:5]] + [{"label": "late", "box": [300, 40, 320, 60]}]
    client.add_large(bank, tmp_path / "field.tif", marks, complete=True, region=[0, 0, 330, 70], window=256)
    checked = sorted(client.checked_images(bank), key=lambda image: image.source)
    assert [(image.source, image.region, len(image.boxes), image.unchecked_labels) for image in checked] == [
        ("field.tif at 0,0", (0, 0, 256, 70), 5, []),
        ("field.tif at 111,0", (0, 0, 219, 70), 4, []),
        ("field.tif at 222,0", (0, 0, 108, 70), 2, []),
    ]
    with pytest.raises(VinoError, match="lies outside"):
        client.add_large(bank, tmp_path / "field.tif", [{"label": "red", "box": [800, 10, 830, 40]}])


def test_objects_larger_than_the_overlap_are_joined_and_jitter_on_a_seam_counts_once():
    grid = Grid(1920, 1920, [[0, 0, 30, 30]])
    boxes = [[700, 100, 1300, 300], [940, 940, 980, 980], [600, 1200, 1250, 1700], [945, 500, 975, 530]]

    def found_in(cell):
        seen = (np.array(boxes) + (1 if sum(cell) % 2 else -1)).clip(grid.area(cell)[:2] * 2, grid.area(cell)[2:] * 2)
        return [Detection(label="a", label_id=0, score=1, box=box) for box in seen if min(box[2:] - box[:2]) > 0]

    found = [item.box for cell in grid for item in objects_of(cell, grid, found_in)]
    assert (grid.side, grid.overlap, sorted(found)) == (1024, 128, near(sorted(boxes)))


@pytest.mark.parametrize(
    ("bands", "options"),
    [
        (np.asarray(FIELD).astype(np.uint16) * 16, {}),
        (np.asarray(FIELD).astype(np.float32) / 255, {"nodata": np.nan}),
        (np.dstack([FIELD, FIELD.convert("L"), FIELD.convert("L")]), {"photometric": "minisblack"}),
    ],
    ids=["12 bits", "floats", "5 bands"],
)
def test_deep_and_many_banded_images_keep_their_colours(tmp_path, bands, options):
    with Raster(tiff(tmp_path / "a.tif", bands, **options)) as raster:
        assert np.asarray(raster.crop((0, 0, 99, 99))) == pytest.approx(np.asarray(FIELD)[:99, :99], abs=26)


@pytest.mark.parametrize("mode", ["P", "L", "LA", "CMYK", "1"])
def test_other_modes_look_as_in_a_viewer(tmp_path, mode):
    (image := FIELD.crop((0, 0, 99, 99)).convert(mode)).save(tmp_path / "a.tif")
    with Raster(tmp_path / "a.tif") as raster:
        assert np.array_equal(raster.overview(200), image.convert("RGB"))


CONTROL_POINTS = [GroundControlPoint(y, x, 3 + x / 1e4, 50 - y / 1e4) for x, y in ((0, 0), (700, 0), (0, 500))]
MERCATOR = {"crs": "EPSG:3857", "transform": rasterio.Affine(1, 0, 0, 0, -1, 8_399_737.89)}
"""At 60 degrees north, where its metres are half a metre long."""


@pytest.mark.parametrize(
    ("place", "corner", "length"),
    [({}, (0, 10), 0), ({"gcps": CONTROL_POINTS, "crs": "EPSG:4326"}, (3, 50), 143.4), (MERCATOR, (0, 60), 10)],
    ids=["slide", "control points", "mercator"],
)
def test_geojson_is_placed_and_measured_on_the_ground(tmp_path, place, corner, length):
    found = Detection(label="a", label_id=0, score=1, box=[0, 0, 20, 10], area=200, length=20, width=10, angle=0)
    with Raster(tiff(tmp_path / "a.tif", FIELD, **place)) as raster:
        write_geojson(tmp_path / "a.geojson", raster, [found])
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert shapely.geometry.shape(feature["geometry"]).bounds[::3] == pytest.approx(corner, abs=1e-7)
    assert feature["properties"].get("length_m", 0) == pytest.approx(length, rel=0.01)


def test_files_that_cannot_be_used_say_why(client, bank, tmp_path):
    path = tiff(tmp_path / "a.tif", FIELD, transform=UTM["transform"])
    with Raster(path) as raster, pytest.raises(VinoError, match="does not say in which system"):
        write_geojson(tmp_path / "a.geojson", raster, [])
    (path := tmp_path / "field.tif").write_bytes(path.read_bytes()[:-900])
    with pytest.raises(VinoError, match="damaged, cut off"), client.survey(bank, path, 256, quality="fast") as survey:
        survey.run()
    path.write_text('<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand dataType="Byte"/></VRTDataset>')
    with pytest.raises(VinoError, match="cannot read"):
        Raster(path)
