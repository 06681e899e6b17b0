"""The light parts stay light. import-linter checks the layers."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("modules", "unloaded"),
    [
        ("vino_client", "torch"),
        ("vino_cli", "numpy"),
        (
            "vino_cli.labelling.run, vino_cli.labelling.training_set, vino_cli.stills, vino_core.data.formats.sets",
            "torch",
        ),
        ("vino_cli.video.run, vino_client.large.survey", "torch"),
        ("vino_server.serving", "vino_core.training"),
    ],
)
def test_importing_does_not_load(modules, unloaded):
    code = f"import sys, {modules}; exit({unloaded!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
