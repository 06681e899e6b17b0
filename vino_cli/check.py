import sys
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from vino_cli.common import read_settings


def check(
    random_backbones: Annotated[bool, typer.Option(help="Use untrained ones, and download nothing.")] = False,
    seconds: Annotated[float, typer.Option(min=0, help="For each timing. 0 leaves them out.")] = 5,
) -> None:
    """Compare VINO_DEVICE and VINO_PRECISION with the CPU in float32, then time the engine and HTTP at quality=fast."""
    from vino_cli.checking.engine import engine_figures
    from vino_cli.checking.http import http_figures
    from vino_core.engine import Engine
    from vino_core.errors import InputError
    from vino_core.evaluation.agreement import differences
    from vino_core.evaluation.random_backbones import write_random_backbones
    from vino_core.runtime.device import Runtime

    settings = read_settings()
    weights, precision = settings.weights, Runtime.choose(settings.device, settings.precision).precision
    with TemporaryDirectory() as folder:
        if random_backbones:
            if settings.precision == "int8":
                raise InputError("int8 is tuned to the pretrained backbones; leave out --random-backbones")
            precision = "float32" if precision == "int8" else precision
            write_random_backbones(weights := Path(folder))
        engine, failed = Engine.load(weights, settings.device, precision), []
        print(f"{engine.runtime} against cpu-float32, with {'random' if random_backbones else 'pretrained'} backbones")
        for difference in differences(engine, Engine.load(weights, "cpu", "float32")):
            verdict = "ok" if difference.passes else "FAILED"
            print(f"{difference.step:36}{difference.amount:9.4f} of at most {difference.limit:<6}{verdict}", flush=True)
            failed += [] if difference.passes else [difference.step]
        if seconds:
            chosen = {"VINO_WEIGHTS": str(weights or ""), "VINO_DEVICE": settings.device, "VINO_PRECISION": precision}
            figures = chain(engine_figures(engine, seconds), http_figures(chosen, 2 * engine.batch_size, seconds))
            for name, value, unit in figures:
                print(f"{name:36}{value:9.1f} {unit}", flush=True)
    if failed:
        sys.exit(f"error: {engine.runtime} differs from cpu-float32 in: {', '.join(failed)}")
