import subprocess
import sys

from tests.support.processes import environment

VINO = [sys.executable, "-m", "vino_cli"]
WITH_STAND_IN = [sys.executable, "-m", "tests.support.command"]
"""For the commands that load the model themselves."""


def vino(*arguments, ok=True, command=VINO, **variables):
    run = subprocess.run([*command, *map(str, arguments)], env=environment(**variables), capture_output=True, text=True)
    assert (run.returncode == 0) == ok and "Traceback" not in run.stderr, run.stderr
    return run.stdout + run.stderr


if __name__ == "__main__":
    from tests.support.stand_in import stand_in
    from vino_cli import main
    from vino_core.engine import Engine

    Engine.load = lambda *_: stand_in()
    main()
