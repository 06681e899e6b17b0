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


def test_weights_whose_config_names_no_commits_get_the_pinned_ones(tmp_path):
    config = shutil.copytree(SHIPPED_WEIGHTS, tmp_path / "weights") / "config.json"
    config.write_text(re.sub("@[0-9a-f]{40}", "", config.read_text()))
    assert Weights.read(config.parent).id == Weights.read(SHIPPED_WEIGHTS).id


def test_a_folder_or_another_model_is_taken_as_it_is_named(tmp_path):
    (folder := tmp_path / "models@home").mkdir()
    (own := replace(SHIPPED, segmenter=str(folder), crop_encoder="someone/clip")).write(tmp_path / "config.json")
    assert Config.read(tmp_path / "config.json") == own
    assert pretrained_file(own.segmenter, "config.json") == folder / "config.json"
