import re
import shutil
from dataclasses import replace

import pytest

from vino_core.modeling.config import SHIPPED_WEIGHTS, BackboneConfig, Config
from vino_core.modeling.encoders.hub import pretrained_file
from vino_core.modeling.weights import Weights

SHIPPED = Config.read(SHIPPED_WEIGHTS / "config.json")


def test_every_pretrained_model_is_pinned_to_a_commit():
    assert SHIPPED.pretrained_files == Config().pretrained_files
    assert all(re.fullmatch(r"[\w./-]+@[0-9a-f]{40}", source) for source, _ in SHIPPED.pretrained_files)


@pytest.mark.parametrize("part", ["proposer", "matcher"])
def test_another_commit_gives_another_fingerprint(part):
    moved = replace(BackboneConfig(), **{part: getattr(BackboneConfig(), part)[:-40] + "0" * 40})
    assert moved.digest != BackboneConfig().digest


def test_a_constant_of_the_network_is_part_of_the_weights_id(tmp_path):
    folder = shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "weights")
    replace(SHIPPED, network=replace(SHIPPED.network, query_floor=0.1)).write(folder / "config.json")
    assert Weights.read(folder).network.config.query_floor == 0.1
    assert Weights.read(folder).id != Weights.read(SHIPPED_WEIGHTS).id


def test_a_folder_or_another_model_is_taken_as_it_is_named(tmp_path):
    (folder := tmp_path / "models@home").mkdir()
    (own := replace(SHIPPED, segmenter=str(folder), crop_encoder="someone/clip")).write(tmp_path / "config.json")
    assert Config.read(tmp_path / "config.json") == own
    assert pretrained_file(own.segmenter, "config.json") == folder / "config.json"
