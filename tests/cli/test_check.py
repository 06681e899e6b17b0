import pytest

from tests.support.command import vino


@pytest.mark.long
def test_the_whole_check_runs_with_no_network_and_leaves_the_users_banks_alone(tmp_path):
    empty = {name: str(tmp_path / "empty") for name in ("HF_HOME", "HF_HUB_CACHE", "VINO_DATA_DIR")}
    output = vino("check", "--random-backbones", "--seconds=0.1", HF_HUB_OFFLINE="1", VINO_API_KEYS="ann:a", **empty)
    assert (output.count(" ok\n"), output.count("engine: "), output.count("HTTP: ")) == (8, 3, 2)
    assert not (tmp_path / "empty/banks.sqlite").exists()


def test_int8_is_refused_with_random_backbones():
    output = vino("check", "--random-backbones", ok=False, VINO_DEVICE="cpu", VINO_PRECISION="int8")
    assert "leave out --random-backbones" in output
