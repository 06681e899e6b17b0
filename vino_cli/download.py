from vino_cli.common import read_settings


def download() -> None:
    """Fetch every pretrained model, about 1.5 GB, so that all of VINO works offline. Prints where the files are."""
    from vino_core.modeling.config import SHIPPED_WEIGHTS, Config
    from vino_core.modeling.encoders.hub import pretrained_file

    config = Config.read((read_settings().weights or SHIPPED_WEIGHTS) / "config.json")
    for source, name in config.pretrained_files:
        print(pretrained_file(source, name), flush=True)
