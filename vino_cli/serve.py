from typing import Annotated

import typer

from vino_cli.common import read_settings


def serve(
    host: Annotated[str, typer.Option(help="Anything but loopback needs VINO_API_KEYS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Run the server. Settings are VINO_* variables."""
    from vino_server import serving
    from vino_server.monitoring.logs import configure_logs

    settings = read_settings()
    configure_logs(settings.log_format)
    serving.serve(settings, host, port)
