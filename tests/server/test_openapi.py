import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.pictures import add


def test_schemathesis_finds_no_server_error(start, tmp_path):
    server = start()
    add(server.http, "0")
    command = [shutil.which("schemathesis", path=Path(sys.executable).parent), "run", f"{server.url}/openapi.json"]
    options = ["--checks=not_a_server_error", "--max-examples=15", "--seed=1", "--phases=coverage,fuzzing"]
    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:]
    assert server.metric("vino_requests_total") > 200
    assert not [s for s in server.samples() if s.labels.get("status", "").startswith("5")]
