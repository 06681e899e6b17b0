"""A link to Redis that loses the replies to some steps of commits."""

import random
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from vino_server.storage.redis import KEYS


@contextmanager
def flaky_link(port, loss):
    rng = random.Random(0)

    class Link(socketserver.BaseRequestHandler):
        def handle(self):
            lose = False
            with socket.create_connection(("127.0.0.1", port)) as redis, suppress(OSError):
                while data := (source := select.select([self.request, redis], [], [])[0][0]).recv(1 << 16):
                    if source is redis and lose:
                        link.lost += 1
                        return
                    lose |= KEYS.encode() in data and rng.random() < loss
                    (self.request if source is redis else redis).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Link) as link:
        link.daemon_threads, link.lost, link.url = True, 0, f"redis://127.0.0.1:{link.server_address[1]}"
        threading.Thread(target=link.serve_forever, args=[0.02], daemon=True).start()
        yield link
        link.shutdown()
