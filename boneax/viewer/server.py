"""Listening on loopback until Ctrl-C."""

import contextlib
import os
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from boneax.errors import UsageError
from boneax.settings.viewer import Viewer
from boneax.viewer.desk import Desk
from boneax.viewer.routes import application

LOOPBACK = "127.0.0.1"


def serve(settings: Viewer, train_demo: Callable[[str], Path], announce: Callable[[str], None]) -> None:
    """`train_demo(system)` gives the model file of that system's demo. `announce` gets the page's address."""
    with listen(settings.port) as listener, contextlib.closing(Desk(settings, train_demo)) as desk:
        server = web_server(desk)
        with contextlib.suppress(KeyboardInterrupt):
            announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
            server.run([listener])


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UsageError(
            f"Can't listen on port {port} ({os.strerror(error.errno or 0)}): "
            "give another --port, or --port=0 for any free one."
        ) from error
    # asyncio does this only for sockets of its own making; without it a reply's body waits for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def web_server(desk: Desk) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(application(desk), log_level="error", lifespan="off", ws="none", proxy_headers=False)
    )
