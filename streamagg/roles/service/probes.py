"""Answers /metrics, /healthz and /readyz: through the gateway, or on a small server of its own."""

import logging
import socket
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from streamagg.contract.errors import InputError

_STOP_CHECK_SECONDS = 0.1
_logger = logging.getLogger(__name__)


class Checked(Protocol):
    failure: BaseException | None

    def alive(self) -> bool: ...

    def ready(self) -> bool: ...


class Probes(NamedTuple):
    registry: CollectorRegistry
    roles: dict[str, Checked]

    def answer(self, path: str, accept: str) -> tuple[int, bytes, str]:
        """The status, the body and its content type."""
        if path == "/metrics":
            encode, content_type = choose_encoder(accept)
            return HTTPStatus.OK, encode(self.registry), content_type
        if path not in ("/healthz", "/readyz"):
            return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n", "text/plain"
        failing = ", ".join(
            name
            for name, role in self.roles.items()
            if not (role.alive() if path == "/healthz" else role.ready())
        )
        if failing:
            return HTTPStatus.SERVICE_UNAVAILABLE, f"failing: {failing}\n".encode(), "text/plain"
        return HTTPStatus.OK, b"ok\n", "text/plain"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    both = host == "::" and socket.has_dualstack_ipv6()
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; choose another --port or --host"
        ) from None
    # Connections inherit this. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class ProbeServer(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, probes: Probes) -> None:
        super().__init__(listener.getsockname()[:2], _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.probes = probes
        threading.Thread(
            target=self.serve_forever, args=(_STOP_CHECK_SECONDS,), daemon=True
        ).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A scraper that gave up is no news, and the default prints past the log's format.
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            _logger.exception("a probe failed")


class _Handler(BaseHTTPRequestHandler):
    server: ProbeServer
    timeout = 10

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        accept = self.headers.get("Accept", "")
        status, body, content_type = self.server.probes.answer(path, accept)
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds, and would drown the log."""
