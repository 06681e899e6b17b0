"""A server with the stand-in, on the port that the last argument names."""

import os
import sys

import torch

from tests.support.stand_in import stand_in
from vino_server.monitoring.logs import configure_logs
from vino_server.serving import serve
from vino_server.settings import Settings

torch.set_num_threads(1)
configure_logs("json")
engine = stand_in(float(os.environ.get("DELAY", 0)), os.environ.get("FINGERPRINT", "one"))
serve(Settings(), "127.0.0.1", int(sys.argv[-1]), lambda _: engine)
