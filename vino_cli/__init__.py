"""The `vino` command. Heavy imports wait inside the commands, so that `--help` is instant."""

import os
import sys

import typer

from vino_cli import add, banks, check, detect, download, label, research, serve
from vino_cli.common import shown

EXTRAS = {"av": "video", "supervision": "video", "trackers": "video", "rasterio": "large", "ray": "ray"}

app = typer.Typer(
    help="Show it a few examples, and it finds the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (serve.serve, add.add, detect.detect, label.label, download.download, check.check, research.train):
    app.command()(command)
app.command("eval")(research.evaluate)
app.command()(research.ablate)
app.add_typer(banks.app, name="banks")


def main() -> None:
    """Errors that a user can mend are one line, with no traceback."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Or torch builds some CUDA kernels on first use, which needs a C compiler.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except ImportError as error:
        if error.name == "cv2":
            sys.exit(f"error: OpenCV cannot load ({error}); on Debian, install libgl1 and libglib2.0-0")
        if not (extra := EXTRAS.get(error.name or "")):
            raise
        sys.exit(f'error: this needs the {extra} extra; in the checkout, run: pip install ".[{extra}]"')
    except Exception as error:
        from vino_client import VinoError
        from vino_core.errors import InputError, WeightsError
        from vino_server.messages.problems import Problem

        if not isinstance(error, InputError | WeightsError | VinoError | Problem | OSError):
            raise
        sys.exit(shown(f"error: {error}"))
