import subprocess
import sys

from tests.support.processes import environment

VINO = [sys.executable, "-m", "vino_cli"]


def vino(*arguments, ok=True, **variables):
    run = subprocess.run([*VINO, *map(str, arguments)], env=environment(**variables), capture_output=True, text=True)
    assert (run.returncode == 0) == ok and "Traceback" not in run.stderr, run.stderr
    return run.stdout + run.stderr
